//! The manual says what the programs and the chart do.

mod commands;
mod flags;
mod keys;
mod metrics;
mod shell;
mod tutorial;
mod values;

use std::fs;
use std::path::Path;

use nfd_tests::repository;

fn page(name: &str) -> String {
    fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

/// The text between a heading and the next one, of any level.
fn section(name: &str, heading: &str) -> String {
    let found = sections(&page(name)).into_iter().find(|(title, _)| title == heading);
    found.unwrap_or_else(|| panic!("{name} has no section {heading:?}")).1
}

fn sections(page: &str) -> Vec<(String, String)> {
    let (mut sections, mut in_code) = (Vec::<(String, String)>::new(), false);
    for line in page.split_inclusive('\n') {
        if line.starts_with("```") {
            in_code = !in_code;
        }
        if line.starts_with('#') && !in_code {
            sections.push((line.trim_start_matches('#').trim().to_owned(), String::new()));
        } else if let Some((_, text)) = sections.last_mut() {
            text.push_str(line);
        }
    }
    sections
}

/// The cells of each table row, the headers left out.
fn rows(text: &str) -> Vec<Vec<&str>> {
    let tables = text.split("\n\n").filter(|block| block.trim_start().starts_with('|'));
    let lines = tables.flat_map(|table| table.trim().lines().skip(2));
    lines.map(|line| line.split('|').skip(1).map(str::trim).collect()).collect()
}

/// What stands between backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |title: &str| {
        let kept = title.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let leads_somewhere = |from: &Path, link: &str| {
        let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
        let titles = sections(&fs::read_to_string(&path).unwrap_or_default());
        path.exists()
            && (fragment.is_empty() || titles.iter().any(|(title, _)| anchor(title) == fragment))
    };
    let manual = fs::read_dir(repository().join("docs")).unwrap().map(|file| file.unwrap().path());
    let others = [
        "README.md",
        "ARCHITECTURE.md",
        "CONTRIBUTING.md",
        "SECURITY.md",
        "charts/node-feature-discovery/README.md",
    ];
    for path in manual.chain(others.map(|name| repository().join(name))) {
        let text = fs::read_to_string(&path).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for (link, _) in prose.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let is_sound = link.starts_with("https://") || leads_somewhere(&path, link);
            assert!(is_sound, "{} links to {link}", path.display());
        }
    }
}
