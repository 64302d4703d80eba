package initproc

const sysSetns, sysSeccomp = 268, 277
