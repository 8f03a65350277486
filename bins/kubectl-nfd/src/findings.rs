//! Findings as people read them: with the source line, and the fault marked.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use nfd_lint::{Excerpt, Finding, Severity};
use nfd_terminal::escape;

/// The findings that are errors.
pub fn errors(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|finding| finding.severity == Severity::Error)
}

/// Each finding, followed by an empty line.
pub fn render(findings: &[Finding]) -> String {
    let renderer = Renderer::styled();
    findings.iter().map(|finding| renderer.render(&[group(finding)]) + "\n\n").collect()
}

fn group(finding: &Finding) -> Group<'_> {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(escape(&finding.message)).id(finding.check.name());
    let file = escape(&finding.file);
    let group = match finding.source.as_ref().zip(finding.line) {
        Some((Excerpt { text, span, .. }, line)) => {
            let escaped_offset = |offset| escape(&text[..offset]).len();
            let mark =
                AnnotationKind::Primary.span(escaped_offset(span.start)..escaped_offset(span.end));
            title
                .element(Snippet::source(escape(text)).path(file).line_start(line).annotation(mark))
        }
        None => title.element(finding.line.into_iter().fold(Origin::path(file), Origin::line)),
    };
    group.element(Level::HELP.message(escape(&finding.help)))
}
