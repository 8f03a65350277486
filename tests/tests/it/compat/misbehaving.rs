//! The referrers API, which the real registry lacks, and answers that no good registry gives.

use serde_json::json;

use super::servers::{Scripted, artifact, digest, index, reply, serve_specs};
use super::{Desk, spec};

#[test]
fn the_newest_spec_is_found_on_any_page() {
    let specs = [
        (spec("first", "debian"), "2024-05-01T12:00:00+05:00"),
        (spec("newest", "debian"), "2024-05-01T08:00:00Z"),
        (spec("undated", "debian"), "some day"),
    ];
    let registry = Scripted::start(move |request| {
        let specs = specs.each_ref().map(|(spec, created)| (&**spec, *created));
        let page = |number: usize, link| {
            reply(200, link, &index(vec![artifact(specs[number].0, specs[number].1).1]))
        };
        match request {
            _ if request.contains("?artifactType=application%2Fvnd.nfd") => {
                page(0, "Link: <?page=2>; rel=\"next\"")
            }
            _ if request.contains("page=2") => {
                page(1, "Link: </back>; rel=prev, </v2/app/referrers/x?page=3>; rel=next")
            }
            _ if request.contains("page=3") => page(2, ""),
            _ => serve_specs(request, &specs),
        }
    });
    Desk::new().validate(&registry.image(), "").ends(0, "(newest)");
}

#[test]
fn the_fallback_tag_is_written_unless_the_registry_confirms_the_subject() {
    let subject = digest(&index(Vec::new()));
    for (header, wants_tag) in [
        (format!("OCI-Subject: {subject}"), false),
        (format!("OCI-Subject: {}", digest("other")), true),
        (String::new(), true),
    ] {
        let registry = Scripted::start(move |request| match request.split(' ').next() {
            Some("GET") => serve_specs(request, &[]),
            Some("PUT") if request.contains("/manifests/") => reply(201, &header, ""),
            Some("PUT") => reply(201, "Location: /stored", ""),
            _ => reply(202, "Location: /upload", ""),
        });
        Desk::new().attach(&registry.image(), &spec("a", "debian"), "").ends(0, "Attached");
        let tag = format!("PUT /v2/app/manifests/{} ", subject.replace(':', "-"));
        let requests = registry.requests();
        assert_eq!(requests.iter().any(|line| line.starts_with(&tag)), wants_tag, "{requests:?}");
    }
}

#[test]
fn a_web_page_in_place_of_the_referrers_leads_to_the_fallback_tag() {
    const HTML: &str = "Content-Type: text/html; charset=utf-8";
    for (answer, code, message) in [
        (reply(200, HTML, "Welcome"), 0, "(tagged)"),
        (reply(200, "", "\n<!DOCTYPE html>"), 0, "(tagged)"),
        (reply(403, HTML, "<h1>Forbidden</h1>"), 0, "(tagged)"),
        (reply(302, "Location: /home?from=/v2/app/referrers/", ""), 0, "(tagged)"),
        (reply(307, "Location: /v2/mirror/referrers/x", ""), 0, "(listed)"),
        (reply(307, "Location: /stored/sha256/1", ""), 0, "(listed)"),
        (reply(500, HTML, "<h1>Down</h1>"), 2, "HTTP status 500"),
        (reply(403, "", "{}"), 2, "needs a login"),
    ] {
        let (tagged, listed) = (spec("tagged", "debian"), spec("listed", "debian"));
        let registry = Scripted::start(move |request| match request {
            _ if request.starts_with("GET /v2/app/referrers/") => answer.clone(),
            _ if request.starts_with("GET /stored/") => {
                reply(200, "", &index(vec![artifact(&listed, "").1]))
            }
            _ if request.starts_with("GET /home") => reply(500, "", ""),
            _ if request.contains("/manifests/sha256-") => {
                reply(200, "", &index(vec![artifact(&tagged, "").1]))
            }
            _ => serve_specs(request, &[(&tagged, ""), (&listed, "")]),
        });
        Desk::new().validate(&registry.image(), "").ends(code, message);
    }
}

#[test]
fn each_bad_answer_gets_its_own_message() {
    let (desk, huge) = (Desk::new(), "#".repeat(5 << 20));
    let complaint =
        json!({"errors": [{"code": "UNKNOWN", "message": "on \u{1b}[2Jfire"}]}).to_string();
    let mut escaping = artifact("", "").1;
    escaping["digest"] = "sha256:../../../other".into();
    for (asked, answer, message) in [
        (
            "/manifests/1",
            reply(200, "", &huge),
            "the image's manifest is larger than the limit of 4096 KiB",
        ),
        (
            "/manifests/1",
            reply(200, &format!("Docker-Content-Digest: {}", digest("other")), "{}"),
            "the image's manifest has the wrong digest",
        ),
        (
            "/manifests/1",
            reply(200, "", "<html>"),
            "bad answer from the registry for the image's manifest",
        ),
        ("/manifests/1", reply(302, "Location: 1", ""), "more than 10 in a row"),
        ("/manifests/1", reply(503, "", &complaint), r"HTTP status 503: on \u{1b}[2Jfire"),
        ("/referrers/", reply(500, "", ""), "for the list of referrers: HTTP status 500"),
        ("/referrers/", reply(200, "Link: <?again>; rel=next", "{}"), "more than 100 pages"),
        ("/referrers/", reply(200, "", r#"{"manifests": null}"#), "has no compatibility spec"),
        (
            "/referrers/",
            reply(200, "", &index(vec![escaping])),
            "is not a SHA-256 or SHA-512 digest",
        ),
        ("/manifests/sha256:", reply(200, "", "{}"), "the spec's manifest has the wrong digest"),
        ("/blobs/", reply(200, "", &huge), "the spec is larger than the limit of 1024 KiB"),
    ] {
        let registry = Scripted::start(move |request| match request.contains(asked) {
            true => answer.clone(),
            false => serve_specs(request, &[(&spec("a", "debian"), "")]),
        });
        desk.validate(&registry.image(), "").ends(2, message);
    }
}

#[test]
fn a_registry_that_stalls_is_given_up_on() {
    for answer in ["", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"] {
        let registry = Scripted::start(|_| answer.into());
        Desk::new()
            .validate(&registry.image(), "--timeout 300ms")
            .ends(2, "stalled: no complete answer within 300ms");
    }
}

#[test]
fn a_spec_cannot_command_the_terminal() {
    let text = r#"{version: v1alpha1, "\e[2J": 1, compatibilities: [{tag: "\e[1m", description: "\a\x9b", rules: [
        {name: "\r", matchFeatures: [{feature: "a.\e", matchExpressions: {"\b": {op: "\e", value: ["\x9b"]}}}]}]}]}"#;
    let registry = Scripted::start(|request| serve_specs(request, &[(text, "")]));
    let desk = Desk::new();
    desk.validate(&registry.image(), "").ends(1, r"set 1 (\u{1b}[1m)");
    assert_eq!(
        desk.validate(&registry.image(), "--output-json").ends(1, "").json()[0]["description"],
        "\u{7}\u{9b}"
    );
    desk.validate(&registry.image(), "--tags none").ends(2, r"\u{1b}[1m");
}
