# A made-up server with eight GPUs, cut down to what the cookbook reads.
flags:
  kernel.enabledmodule: {elements: {ib_uverbs: {}, mlx5_ib: {}, nvidia: {}}}
  kernel.loadedmodule: {elements: {ib_uverbs: {}, mlx5_ib: {}, nvidia: {}}}
attributes:
  kernel.version: {elements: {full: 6.8.0-31-generic}}
  memory.size: {elements: {total_bytes: "1082000000000"}}
  system.name: {elements: {nodename: trainer}}
  system.osrelease: {elements: {ID: ubuntu}}
instances:
  network.device:
    elements:
      - attributes: {name: eth0, speed: "100000"}
      - attributes: {name: eth1, speed: "400000"}
  network.rdma:
    elements:
      - attributes: {name: mlx5_0, port: "1", state: ACTIVE, pci_address: "0000:1a:00.0"}
  pci.device:
    elements:
      - attributes: {class: "0300", vendor: 1a03, device: "2000", driver: ast}
      - attributes: {class: "0680", vendor: 10de, device: 22a3}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
  storage.block:
    elements:
      - attributes: {name: nvme0c0n1, size_bytes: "3840755982336", transport: pcie, hidden: "1"}
      - attributes: {name: nvme0n1, size_bytes: "3840755982336", transport: pcie, hidden: "0"}
