# RDMA of any vendor: the kernel has loaded the RDMA driver of some card, and programs can use it.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: rdma
spec:
  rules:
    - name: rdma
      matchFeatures:
        - feature: kernel.loadedmodule
          matchName:
            op: In
            value: [bnxt_re, efa, erdma, hfi1, hns_roce_hw_v2, ionic_rdma, irdma, iw_cxgb4, mana_ib, mlx4_ib, mlx5_ib, qedr]
        - feature: kernel.enabledmodule
          matchExpressions:
            ib_uverbs: {op: Exists}
      labels:
        example.com/rdma: "true"
