//! What the sources make of a host's files.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use nfd_sources::Config;

use crate::tree::{GPU, PPC64LE, S390X, Tree, discover, show};

#[test]
fn a_server_has_these_features() {
    let (features, _) = discover(&Tree::server().host(), "node-1", &Config::default());
    for (name, expected) in [
        ("cpu.coprocessor", ""),
        ("cpu.cpuid", "AVX10_VERSION=2"),
        ("cpu.cstate", "enabled=true"),
        (
            "cpu.model",
            "family=6 hypervisor=none id=207 microarchitecture=emeraldrapids stepping=2 vendor_id=Intel",
        ),
        ("cpu.pstate", "scaling_governor=performance status=active turbo=true"),
        (
            "cpu.rdt",
            "RDTCMT=true RDTL2CA=true RDTL3CA=true RDTL3CA_NUM_CLOSID=15 RDTMBA=true RDTMBM=true RDTMON=true",
        ),
        (
            "cpu.security",
            "sev.asids=410 sev.enabled=true sev.encrypted_state_ids=99 sev.es.enabled=true \
            sev.snp.enabled=true sgx.enabled=true sgx.epc=4096 tdx.enabled=true tdx.protected=true tdx.total_keys=63",
        ),
        ("cpu.sst", "bf.enabled=true"),
        (
            "cpu.topology",
            "core_count=1 cpu_atom=true cpu_core=true hardware_multithreading=true socket_count=1 thread_count=2",
        ),
        ("kernel.cmdline", "hugepagesz=1G,2M intel_iommu=on nosmt=true"),
        ("kernel.config", "HZ=250 KVM=m LOCALVERSION=m NO_HZ=y"),
        ("kernel.enabledmodule", "dm-mod dm_mod ext4 kvm vfio_pci"),
        ("kernel.kvm", "enabled=true"),
        ("kernel.loadedmodule", "kvm vfio_pci"),
        ("kernel.selinux", "enabled=true"),
        ("kernel.version", "full=6.8.0-45-generic major=6 minor=8 revision=0"),
        ("local.feature", "example.com/gpu=t4 memory=16"),
        ("local.label", "example.com/gpu=t4"),
        ("memory.hugepages", "enabled=true hugepages-1Gi=4 hugepages-2Mi=0 hugepages-64Ki=0"),
        ("memory.numa", "is_numa=true node_count=2"),
        ("memory.nv", "devtype=nd_dax mode=pmem name=dax0.0"),
        ("memory.size", "total_bytes=2097152"),
        ("memory.swap", "enabled=true"),
        (
            "network.device",
            "mtu=9000 name=eth0 operstate=up speed=25000 sriov_numvfs=2 sriov_totalvfs=8",
        ),
        ("network.virtual", "mtu=1500 name=veth1 operstate=up speed=10000"),
        (
            "pci.device",
            "address=0000:3b:00.0 class=0302 device=1eb8 device_name=TU104GL [Tesla T4] driver=nvidia \
            iommu/intel-iommu/version=6:0 iommu_group/type=DMA numa_node=1 pcie_root=pci0000:3b sriov_totalvfs=16 subsystem_device=12a2 \
            subsystem_vendor=10de vendor=10de vendor_name=NVIDIA Corporation virtual_function=false",
        ),
        (
            "storage.block",
            "name=loop0 rotational=1 virtual=true; \
            dax=0 name=nvme0n1 nr_zones=0 rotational=0 size_bytes=1048576 virtual=false zoned=none",
        ),
        ("system.name", "nodename=node-1"),
        ("system.osrelease", "ID=ubuntu VERSION_ID=24.04 VERSION_ID.major=24 VERSION_ID.minor=04"),
        (
            "usb.device",
            "class=0e device=0825 serial=SECRET vendor=046d; class=01 device=0825 serial=SECRET vendor=046d",
        ),
    ] {
        assert_eq!(show(&features, name), expected, "{name}");
    }
}

#[test]
fn an_empty_host_is_no_error() {
    let (features, _) = discover(&Tree::new(PPC64LE).host(), "", &Config::default());
    let present: Vec<_> =
        features.names().into_iter().filter(|name| !name.starts_with(['c', 'f'])).collect();
    assert_eq!(
        present.join(" "),
        "kernel.kvm local.feature local.label memory.hugepages memory.nv network.rdma system.name usb.device"
    );
}

#[test]
fn one_file_more_or_less_gives_this_feature() {
    const RELEASE: &str = "proc/sys/kernel/osrelease =";
    const CPU: &str = "sys/devices/system/cpu";
    for (change, name, expected) in [
        (
            format!("{RELEASE} 6.6.31+rpt-rpi-2712"),
            "kernel.version",
            "full=6.6.31_rpt-rpi-2712 major=6 minor=6 revision=31",
        ),
        (
            format!("{RELEASE} 5.15.167.4-microsoft"),
            "kernel.version",
            "full=5.15.167.4-microsoft major=5 minor=15 revision=167",
        ),
        (
            format!("{RELEASE} 6.1-rc2.3+"),
            "kernel.version",
            "full=6.1-rc2.3 major=6 minor=1 revision=",
        ),
        (format!("{RELEASE} custom"), "kernel.version", "full=custom"),
        (format!("{RELEASE} 7.0.0"), "kernel.enabledmodule", "-"),
        (
            "usr/src/linux/.config = \u{feff}CONFIG_A = y\r\\nCONFIG_B=\"x=y\"\r".into(),
            "kernel.config",
            "A=y B=x=y",
        ),
        (
            "proc/config.gz = not gzip".into(),
            "kernel.config",
            "HZ=250 KVM=m LOCALVERSION=m NO_HZ=y",
        ),
        ("proc/modules =  ".into(), "kernel.loadedmodule", ""),
        (
            "proc/cmdline = x=\"a iommu=off\" nohz-full=\"1, 2\" -- nosmt".into(),
            "kernel.cmdline",
            "nohz_full=1, 2",
        ),
        ("sys/fs/selinux/enforce =".into(), "kernel.selinux", "enabled=false"),
        (
            "etc/os-release = \u{feff}ID = 'a b'\r\\n#X=1\\nEMPTY=\\nQUOTED=\"\"\r".into(),
            "system.osrelease",
            "ID=a b QUOTED=",
        ),
        (
            "etc/os-release = VERSION_ID=3.22_alpha".into(),
            "system.osrelease",
            "VERSION_ID=3.22_alpha VERSION_ID.major=3",
        ),
        ("etc/os-release = VERSION_ID=12-sp3.1".into(), "system.osrelease", "VERSION_ID=12-sp3.1"),
        ("etc/os-release -> ../../../../../../etc/passwd".into(), "system.osrelease", "-"),
        ("proc/swaps = Filename Type\\n ".into(), "memory.swap", "enabled=false"),
        (
            format!("{CPU}/cpufreq/policy2/affected_cpus = 2"),
            "cpu.pstate",
            "status=active turbo=true",
        ),
        (
            format!("{CPU}/intel_pstate/status = passive\n{CPU}/intel_pstate/no_turbo = 1"),
            "cpu.pstate",
            "status=passive turbo=false",
        ),
        (format!("{CPU}/intel_pstate/status = off"), "cpu.pstate", ""),
        (format!("{CPU}/cpuidle/current_driver = acpi_idle"), "cpu.cstate", ""),
        (format!("{CPU}/cpu1/cpufreq/base_frequency = 2000999"), "cpu.sst", ""),
        (format!("{CPU}/cpu0/cpufreq/base_frequency ="), "cpu.sst", "bf.enabled=true"),
        (
            "sys/bus/usb/devices/1-1/bDeviceClass = ef\nsys/bus/usb/devices/1-1/serial =".into(),
            "usb.device",
            "class=ef device=0825 vendor=046d",
        ),
        ("sys/bus/pci/devices/0000:3b:00.0 -> gone".into(), "pci.device", ""),
        (
            S390X.into(),
            "cpu.model",
            "family=0133E8 hypervisor=z_VM_7.2.0 id=8561 vendor_id=IBM_S390",
        ),
        (S390X.into(), "cpu.security", "se.enabled=true"),
        (PPC64LE.into(), "cpu.coprocessor", "nx_gzip=true"),
        (PPC64LE.into(), "cpu.pstate", ""),
    ] {
        let tree = Tree::server();
        tree.put(&change);
        let (features, _) = discover(&tree.host(), "", &Config::default());
        assert_eq!(show(&features, name), expected, "{change}");
    }
}

#[test]
fn chipset_plumbing_has_no_names() {
    let tree = Tree::server();
    for (class, is_named) in [("060400", false), ("088000", false), ("120000", true)] {
        tree.put(&format!("{GPU}/class = 0x{class}"));
        let devices = show(&discover(&tree.host(), "", &Config::default()).0, "pci.device");
        assert_eq!(devices.contains("_name="), is_named, "{devices}");
    }
}

#[test]
fn the_configured_kernel_config_comes_first_and_may_be_packed() {
    let tree = Tree::server();
    let mut packed =
        GzEncoder::new(std::fs::File::create(tree.path("mine.gz")).unwrap(), Compression::fast());
    packed.write_all(b"CONFIG_MINE=\xff\n").unwrap();
    packed.finish().unwrap();
    let mut config = Config::default();
    config.kernel.kconfig_file = "/mine.gz".into();
    assert_eq!(show(&discover(&tree.host(), "", &config).0, "kernel.config"), "MINE=\u{fffd}");
}

#[test]
fn the_config_chooses_labels() {
    type Change = fn(&mut Config);
    fn words(text: &str) -> Vec<String> {
        text.split(' ').map(str::to_owned).collect()
    }
    let cases: [(Change, &str, &str); 10] = [
        (|_| {}, "pci-", "0302_10de.present=true 0302_10de.sriov.capable=true"),
        (
            |c| c.pci.device_label_fields = words("device x vendor"),
            "pci-",
            "10de_1eb8.present=true 10de_1eb8.sriov.capable=true",
        ),
        (|c| c.pci.device_class_whitelist = words("02 0300"), "pci-", ""),
        (|c| c.usb.device_label_fields = words("x"), "usb-", "0e_046d_0825.present=true"),
        (
            |c| c.usb.device_class_whitelist = words("0E 01"),
            "usb-",
            "01_046d_0825.present=true 0e_046d_0825.present=true",
        ),
        (|_| {}, "kernel-config.", "NO_HZ=true"),
        (
            |c| c.kernel.config_opts = words("HZ KVM LOCALVERSION X"),
            "kernel-config.",
            "HZ=250 KVM=true LOCALVERSION=m",
        ),
        (|_| {}, "cpu-cpuid.S", ""),
        (
            |c| c.cpu.cpuid.attribute_blacklist = words("SSE SGX"),
            "cpu-cpuid.S",
            "SE2=true SE3=true",
        ),
        (
            |c| c.cpu.cpuid.attribute_whitelist = words("SSE"),
            "cpu-cpuid.",
            "AVX10_VERSION=2 SSE=true",
        ),
    ];
    let tree = Tree::server();
    for (change, prefix, expected) in cases {
        let mut config = Config::default();
        change(&mut config);
        let (_, labels) = discover(&tree.host(), "", &config);
        let prefix = format!("feature.node.kubernetes.io/{prefix}");
        let chosen = labels
            .iter()
            .filter_map(|(name, value)| Some(format!("{}={value}", name.strip_prefix(&prefix)?)));
        assert_eq!(chosen.collect::<Vec<_>>().join(" "), expected, "{config:?}");
    }
}

#[test]
fn hwcaps_that_upstream_lacks_get_a_label_only_by_name() {
    let tree = Tree::new("cpuid.txt = arm64: hwcap=0x180000000 hwcap2=0x80600000000 midr=0x0");
    let labelled = |whitelist: &[&str]| {
        let mut config = Config::default();
        config.cpu.cpuid.attribute_whitelist = whitelist.iter().map(|it| it.to_string()).collect();
        let (features, labels) = discover(&tree.host(), "node-1", &config);
        assert_eq!(show(&features, "cpu.cpuid"), "CSSC GCS MOPS PACG SVEEBF16");
        let flags = labels.keys().filter_map(|name| Some(name.split_once("cpu-cpuid.")?.1));
        flags.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(labelled(&[]), "PACG SVEEBF16");
    assert_eq!(labelled(&["MOPS", "PACG"]), "MOPS PACG");
}

#[test]
fn a_server_reports_only_values_that_the_catalog_expects() {
    let (mut features, _) = discover(&Tree::trainer().host(), "", &Config::default());
    features.merge(&discover(&Tree::server().host(), "node-1", &Config::default()).0);
    let mut judged = 0;
    for info in nfd_sources::CATALOG {
        let feature = features.get(info.name);
        let instances = feature.instances.into_iter().flat_map(|set| set.iter());
        let records = feature.attributes.map(|set| set.view()).into_iter().chain(instances);
        for (name, value) in records.flat_map(|record| record.iter()) {
            let is_expected = match info.values(name) {
                Some(nfd_sources::Values::OneOf(all)) => all.contains(&value),
                Some(_) => value.parse::<i128>().is_ok_and(|number| number.to_string() == value),
                None => continue,
            };
            assert!(is_expected, "{} has {name}={value}", info.name);
            judged += 1;
        }
    }
    assert!(judged > 50, "{judged}");
}
