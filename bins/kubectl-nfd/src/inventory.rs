//! `inventory`: a row for each node, with what it is made of.

use std::fmt::Display;

use clap::ValueEnum;
use nfd_hardware::{DiskCount, ModelCount, Summary, Totals, disk_size, memory_size};
use nfd_inspect::Machine;
use nfd_terminal::{Outcome, count, table};
use serde::Serialize;

use crate::Error;
use crate::machines::MachineArgs;
use crate::output::Output;
use crate::phrases::{lines, paragraphs};

/// The flags of `inventory`.
#[derive(clap::Args)]
pub struct Args {
    /// The columns after the node's name, in the table and in CSV
    #[arg(long, value_enum, value_delimiter = ',', value_name = "LIST")]
    #[arg(default_value = "model,cpu,memory,accelerators,nics,disks,kernel,bios")]
    columns: Vec<Column>,
    #[command(flatten)]
    machines: MachineArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Column {
    Model,
    Cpu,
    Threads,
    Memory,
    Accelerators,
    Nics,
    Disks,
    Kernel,
    Os,
    Bios,
}

#[derive(Serialize)]
struct Inventory {
    nodes: Vec<Row>,
    totals: Totals,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// Why the rest is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown: Option<String>,
    #[serde(flatten)]
    summary: Summary,
}

/// Runs the command.
pub fn run(Args { columns, machines }: Args, output: Output) -> Result<Outcome, Error> {
    let rows = machines.read(None)?.into_iter().map(|Machine { name, features, .. }| Row {
        name,
        summary: features.as_ref().map(Summary::of).unwrap_or_default(),
        unknown: features.err(),
    });
    let nodes = Vec::from_iter(rows);
    let inventory = Inventory { totals: Totals::of(nodes.iter().map(|row| &row.summary)), nodes };

    let titles = Vec::from_iter(columns.iter().map(|one| format!("{one:?}").to_uppercase()));
    let header = Vec::from_iter(["NODE"].into_iter().chain(titles.iter().map(String::as_str)));
    let rows = |empty: &'static str| {
        let columns = &columns;
        inventory.nodes.iter().map(move |Row { name, summary, .. }| {
            let cells = columns.iter().map(move |one| one.cell(summary).unwrap_or(empty.into()));
            [name.clone()].into_iter().chain(cells)
        })
    };
    if output == Output::Csv {
        // Excel takes a file without a byte-order mark for the local code page.
        nfd_terminal::print(&nfd_terminal::csv(&header, rows(""))?.replace('×', "x"))?;
    } else {
        let text = || paragraphs([table(&header, rows("-")), totals(&inventory.totals)]);
        nfd_terminal::report(output.format()?, &inventory, text)?;
    }
    Ok(Outcome::Fine)
}

impl Column {
    fn cell(self, machine: &Summary) -> Option<String> {
        match self {
            Self::Model => machine.model.clone(),
            Self::Cpu => machine.cpu.as_ref().map(|name| match machine.sockets {
                Some(sockets @ 2..) => format!("{sockets} × {name}"),
                _ => name.clone(),
            }),
            Self::Threads => machine.threads.map(|threads| threads.to_string()),
            Self::Memory => machine.memory_bytes.map(memory_size),
            Self::Accelerators => list(&machine.accelerators),
            Self::Nics => list(&machine.nics),
            Self::Disks => list(&by_size(&machine.disks)),
            Self::Kernel => machine.kernel.clone(),
            Self::Os => machine.os.clone(),
            Self::Bios => machine.bios.clone(),
        }
    }
}

/// The cell leaves out the models, so disks that differ only in those are one entry.
fn by_size(largest_first: &[DiskCount]) -> Vec<DiskCount> {
    let size = |disks: &DiskCount| disks.size_bytes.map(disk_size);
    let alike = largest_first.chunk_by(|a, b| size(a) == size(b)).map(|alike| {
        let mut sum = alike[0].clone();
        sum.count = alike.iter().map(|disks| disks.count).sum();
        sum
    });
    alike.collect()
}

fn list(items: &[impl Display]) -> Option<String> {
    let items = Vec::from_iter(items.iter().map(ToString::to_string));
    (!items.is_empty()).then(|| items.join(", "))
}

fn totals(totals: &Totals) -> String {
    let Totals { nodes, threads, memory_bytes, accelerators, nics, disks, disk_bytes, .. } = totals;
    let cards = |noun, models: &[ModelCount]| {
        let total = count(models.iter().map(|model| model.count).sum(), noun);
        list(models).map(|models| format!("{total}: {models}"))
    };
    let (memory, storage) = (memory_size(*memory_bytes), disk_size(*disk_bytes));
    let (nodes, disks) = (count(*nodes, "node"), count(*disks, "disk"));
    let first = format!("{nodes}, {threads} CPU threads, {memory} of memory, {storage} on {disks}");
    lines(
        [Some(first), cards("accelerator", accelerators), cards("NIC", nics)].into_iter().flatten(),
    )
}
