# A made-up OpenShift server with three GPUs, one of them without its driver, and one link down.
flags:
  kernel.enabledmodule: {elements: {ib_uverbs: {}, irdma: {}, nvidia: {}}}
  kernel.loadedmodule: {elements: {ib_uverbs: {}, irdma: {}, nvidia: {}}}
attributes:
  kernel.version: {elements: {full: 5.14.0-427.50.1.el9_4.x86_64}}
  memory.size: {elements: {total_bytes: "540000000000"}}
  system.name: {elements: {nodename: limping}}
  system.osrelease: {elements: {ID: rhcos, OPENSHIFT_VERSION: "4.17", OSTREE_VERSION: 417.94.202412180008-0, RHEL_VERSION: "9.4"}}
instances:
  network.device:
    elements:
      - attributes: {name: eth0, speed: "100000"}
      - attributes: {name: eth1, speed: "-1"}
      - attributes: {name: eth9, speed: "100000", representor: "true"}
  network.rdma:
    elements:
      - attributes: {name: irdma0, port: "1", state: DOWN, pci_address: "0000:4b:00.1"}
  pci.device:
    elements:
      - attributes: {class: "0300", vendor: 1a03, device: "2000", driver: ast}
      - attributes: {class: "0680", vendor: 10de, device: 22a3}
      - attributes: {class: "0302", vendor: 10de, device: "2330", driver: nvidia}
      - attributes: {class: "0302", vendor: 10de, device: "2330"}
      - attributes: {class: "0302", vendor: 10de, device: 20b5, driver: nvidia}
  storage.block:
    elements:
      - attributes: {name: nvme0n1, size_bytes: "960197124096", transport: pcie, hidden: "0"}
      - attributes: {name: nvme1n1, size_bytes: "8001563222016", transport: tcp, hidden: "0"}
      - attributes: {name: sda, size_bytes: "4000787030016", transport: ata, hidden: "0"}
