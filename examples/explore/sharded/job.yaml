# A search in four shards. docs/explore.md says what the image and the claim need.
apiVersion: batch/v1
kind: Job
metadata: {name: explore}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0 # exit code 1 is a finding, and no reason to try again or to stop the others
  template:
    spec:
      restartPolicy: Never
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor # or a node that takes no shard would limit the others to one each
          labelSelector: {matchLabels: {batch.kubernetes.io/job-name: explore}}
      volumes:
        - {name: findings, persistentVolumeClaim: {claimName: findings}}
        - {name: home, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
      containers:
        - name: crib
          image: registry.example.com/crib:1 # with "latest", the kubelet would pull even an image that it has
          command: [sh, -c, 'exec crib explore --for 1h --shard $JOB_COMPLETION_INDEX/4 --out /findings/$JOB_COMPLETION_INDEX /workload.yaml']
          env: [{name: HOME, value: /home/crib}]
          securityContext: {privileged: true, runAsUser: 1000} # the default seccomp profile and masked /proc would stop crib
          volumeMounts:
            - {name: findings, mountPath: /findings}
            - {name: home, mountPath: /home/crib} # crib's data cannot be on the container's overlay
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true} # a kubelet needs such a mount, which a pod on crib may lack
