//! The crate through its public interface.

mod budgets;
mod cases;
mod properties;

use nfd_template::{Data, Error, Template};

fn render(source: &str) -> Result<String, Error> {
    let gpu = vec![("vendor", "10de"), ("class", "0302")];
    let nic = vec![("vendor", "15b3"), ("class", "0200"), ("sriov_totalvfs", "8")];
    let mut data = Data::default();
    data.add("pci", "device", [gpu.clone(), gpu]);
    data.add("cpu", "cpuid", [[("Name", "AVX")], [("Name", "AVX2")]]);
    data.add("pci", "device", [nic]);
    data.add("memory", "numa", [[]; 0]);
    Template::parse(source)?.render(&data)
}
