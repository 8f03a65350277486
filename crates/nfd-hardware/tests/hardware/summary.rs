use nfd_hardware::{Summary, Totals};

use crate::machine::{GPU, Machine, NEWER, OURS};

fn listed(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(", ")
}

fn devices(machine: &Machine) -> [String; 3] {
    let summary = Summary::of(&machine.features());
    [listed(&summary.accelerators), listed(&summary.nics), listed(&summary.disks)]
}

#[test]
fn a_console_a_virtual_function_and_a_second_path_are_not_counted() {
    let machine = Machine::trainer();
    assert_eq!(devices(&machine), ["8 × NVIDIA H100", "1 × 15b3:1021", "1 × 3.84 TB"]);
    let Summary { model, cpu, kernel, bios, sockets, threads, .. } =
        Summary::of(&machine.features());
    assert_eq!(
        [model, cpu, kernel, bios].map(Option::unwrap_or_default),
        ["Acme T8", "Acme 9000", "6.8.0-45", "2.1"]
    );
    assert_eq!((sockets, threads), (Some(2), Some(224)));
}

#[test]
fn upstreams_report_gives_ids_and_still_one_disk() {
    let machine = Machine::trainer().without("0000:20:00.2").lacking(NEWER).lacking(OURS);
    assert_eq!(devices(&machine), ["8 × 10de:2330", "1 × 15b3:1021", "1 × disk"]);
}

#[test]
fn a_board_is_named_by_its_device_tree_and_has_one_flash_disk() {
    let mut board = Machine::default().with("system.devicetree", "model=Acme Board 5");
    for name in ["mmcblk0", "mmcblk0boot0", "mtdblock0", "zram0"] {
        board = board.with("storage.block", &format!("name={name}, size_bytes=32000000000"));
    }
    assert_eq!(Summary::of(&board.features()).model.as_deref(), Some("Acme Board 5"));
    assert_eq!(devices(&board), ["", "", "1 × 32 GB"]);
}

#[test]
fn an_accelerator_is_known_by_its_class_or_by_its_maker() {
    for (ids, is_one) in [
        ("class=0380, vendor=1002, device=74a1", true),
        ("class=1200, vendor=19e5, device=d802", true),
        ("class=0b40, vendor=8086, device=4940", true),
        ("class=ff00, vendor=1ae0, device=005e", true),
        ("class=0880, vendor=1d0f, device=7164", true),
        ("class=0880, vendor=8086, device=7164", false),
        ("class=0300, vendor=19e5, device=1711", false),
        ("class=0300, vendor=1234, device=1111", false),
    ] {
        let summary = Summary::of(&Machine::default().with("pci.device", ids).features());
        assert_eq!(summary.accelerators.len(), usize::from(is_one), "{ids}");
    }
}

#[test]
fn a_vendor_goes_by_its_everyday_name() {
    for (vendor, expected) in [
        ("Red Hat,Inc.", "Red Hat X"),
        ("Broadcom Inc. and subsidiaries", "Broadcom X"),
        ("Advanced Micro Devices,Inc. [AMD/ATI]", "AMD/ATI X"),
        ("Technology Partners Ltd.", "Technology Partners X"),
    ] {
        let card = format!("class=0200, vendor=fff0, vendor_name={vendor}, device_name=X");
        assert_eq!(
            devices(&Machine::default().with("pci.device", &card))[1],
            format!("1 × {expected}")
        );
    }
}

#[test]
fn totals_join_a_model_with_and_without_its_name_and_do_not_overflow() {
    let huge = Machine::trainer().with("memory.size", &format!("total_bytes={}", u64::MAX));
    let machines = [Machine::trainer().without(GPU).lacking("device_name"), huge];
    let totals = Totals::of(&machines.map(|one| Summary::of(&one.features())));
    assert_eq!(listed(&totals.accelerators), "15 × NVIDIA H100");
    assert_eq!((totals.nodes, totals.threads, totals.memory_bytes), (2, 448, u64::MAX));
    assert_eq!((totals.disks, totals.disk_bytes), (2, 2 * 3_840_755_982_336));
}
