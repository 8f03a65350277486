# A made-up server without a GPU. Its management controller is a display device too.
flags:
  kernel.enabledmodule: {elements: {ib_uverbs: {}}}
  kernel.loadedmodule: {elements: {ib_uverbs: {}}}
attributes:
  kernel.version: {elements: {full: 6.1.0-28-amd64}}
  memory.size: {elements: {total_bytes: "67000000000"}}
  system.name: {elements: {nodename: web}}
  system.osrelease: {elements: {ID: debian}}
instances:
  network.device:
    elements:
      - attributes: {name: eth0, speed: "25000"}
      - attributes: {name: eth1, speed: "25000"}
  network.rdma:
    elements:
      - attributes: {name: rxe0, port: "1", state: ACTIVE}
  pci.device:
    elements:
      - attributes: {class: "0300", vendor: 1a03, device: "2000", driver: ast}
  storage.block:
    elements:
      - attributes: {name: sda, size_bytes: "480103981056", transport: ata, hidden: "0"}
