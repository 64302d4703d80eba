package initproc

const sysSetns, sysSeccomp = 308, 317
