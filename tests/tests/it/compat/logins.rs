//! Logging in, and keeping credentials where they belong.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::servers::{Registry, Scripted, reply, serve_specs};
use super::{Desk, PASSWORD, spec};

const LOGIN: &str = "--registry-username alice --registry-password-stdin";
/// alice and her password, for the registry and for HTTP.
const HTPASSWD: &str = "alice:$2a$10$5NZxUdmYAUs8wWzBus4CCu84bYdooGSdXD9iQ526g8mHkBpbS9GWO";
const BASIC: &str = "YWxpY2U6b3Blbi1zZXNhbWU=";

#[test]
fn a_password_comes_from_the_flags_or_from_docker() {
    let desk = Desk::new();
    desk.0.write("users", HTPASSWD);
    let registry =
        Registry::start(&desk, &[("AUTH_HTPASSWD_REALM", "test"), ("AUTH_HTPASSWD_PATH", "users")]);
    let image = registry.push(&desk, "amd64", "--plain-http --username alice --password-stdin");
    desk.attach(&image, &spec("a", "debian"), "").ends(2, "needs a login");
    desk.attach(&image, &spec("a", "debian"), LOGIN).ends(0, "Attached");
    desk.validate(&image, LOGIN).ends(0, "Compatible");
    desk.validate(&image, &LOGIN.replace("alice", "bob")).ends(2, "the login was refused");

    let address = &*registry.address;
    let answer = json!({"Username": "alice", "Secret": PASSWORD});
    let helper = desk.0.write(
        "bin/docker-credential-test",
        format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {address}' ] && echo '{answer}'\n"),
    );
    fs::set_permissions(helper, Permissions::from_mode(0o755)).unwrap();
    for (config, code, text) in [
        (json!({"auths": {address: {"auth": BASIC}}}), 0, "Compatible"),
        (
            json!({"auths": {format!("http://{address}/v2/"): {"username": "alice", "password": PASSWORD}}}),
            0,
            "Compatible",
        ),
        (json!({"credsStore": "test", "auths": {address: {}}}), 0, "Compatible"),
        (json!({"credsStore": "absent", "credHelpers": {address: "test"}}), 0, "Compatible"),
        (json!({"credsStore": "absent"}), 2, "cannot run docker-credential-absent"),
        (json!({"auths": {"127.0.0.1": {"auth": BASIC}}}), 2, "config.json has none for it"),
        (json!({"auths": PASSWORD}), 2, "config.json is malformed"),
    ] {
        desk.0.write(".docker/config.json", config.to_string());
        desk.validate(&image, "").ends(code, text);
    }
}

/// A token service that knows alice, her refresh token and anonymous visitors.
fn token_service() -> Scripted {
    Scripted::start(|request| {
        let is_anonymous = request.starts_with("GET") && !request.contains("authorization");
        if is_anonymous
            || request.contains(BASIC)
            || request.ends_with(&format!("refresh_token={PASSWORD}"))
        {
            reply(200, "", r#"{"token": "granted", "access_token": "granted"}"#)
        } else {
            reply(401, "", request)
        }
    })
}

#[test]
fn a_token_comes_from_the_token_service_or_is_given() {
    let (desk, tokens) = (Desk::new(), token_service());
    let realm = format!("http://{}/token", tokens.address);
    // This scheme sends clients to the token service, and then takes any token.
    let registry =
        Registry::start(&desk, &[("AUTH_SILLY_REALM", &realm), ("AUTH_SILLY_SERVICE", "test")]);
    let image = registry.push(&desk, "amd64", "--plain-http");
    let last = || tokens.requests().pop().unwrap();

    desk.attach(&image, &spec("a", "debian"), LOGIN).ends(0, "Attached");
    assert!(
        last().starts_with("GET /token?scope=repository%3Aapp%3Apull%2Cpush&service=test ")
            && last().contains(BASIC),
        "{}",
        last()
    );
    desk.validate(&image, "").ends(0, "Compatible");
    assert!(last().contains("%3Apull&") && !last().contains("authorization"), "{}", last());
    desk.validate(&image, &LOGIN.replace("alice", "bob")).ends(2, "the login was refused");

    desk.0.write(
        ".docker/config.json",
        json!({"auths": {&registry.address: {"identitytoken": PASSWORD}}}).to_string(),
    );
    desk.validate(&image, "").ends(0, "Compatible");
    assert!(last().starts_with("POST /token "), "{}", last());

    let asked = tokens.requests().len();
    desk.validate(&image, "--registry-token-stdin").ends(0, "Compatible");
    assert_eq!(tokens.requests().len(), asked);
}

#[test]
fn https_is_the_default_and_is_never_left_for_a_login() {
    let (desk, tokens) = (Desk::new(), token_service());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    desk.0.write("tls.pem", identity.cert.pem());
    desk.0.write("tls.key", identity.signing_key.serialize_pem());
    let tls = [("HTTP_TLS_CERTIFICATE", "tls.pem"), ("HTTP_TLS_KEY", "tls.key")];
    let registry = Registry::start(&desk, &tls);
    let image = registry.push(&desk, "amd64", "--ca-file tls.pem");
    let validate = |image: &str| {
        desk.compat(&format!("validate-node --host-root host --image {image} {LOGIN}"), PASSWORD)
    };
    validate(&image).ends(2, "certificate");

    desk.0.write("authority.pem", identity.cert.pem());
    desk.0.write("spec.yaml", spec("a", "debian"));
    desk.compat(&format!("attach --spec spec.yaml --image {image}"), "").ends(0, "Attached");
    validate(&image).ends(0, "Compatible");

    let realm = format!("http://{}/token", tokens.address);
    let careless = Registry::start(
        &desk,
        &[tls[0], tls[1], ("AUTH_SILLY_REALM", &realm), ("AUTH_SILLY_SERVICE", "test")],
    );
    validate(&format!("{}/app:amd64", careless.address)).ends(2, "which is not HTTPS");
    assert_eq!(tokens.requests(), [""; 0]);

    let plain = Registry::start(&desk, &[]);
    validate(&format!("{}/app:amd64", plain.address)).ends(2, "it may speak only plain HTTP");
}

#[test]
fn a_redirect_carries_no_credentials_to_another_server() {
    let (desk, text) = (Desk::new(), spec("a", "debian"));
    // It redirects once more, to itself, which is where forgetful clients send the header again.
    let storage = Scripted::start({
        let text = text.clone();
        move |request| match request.split(' ').collect::<Vec<_>>()[..] {
            [_, "/first", ..] => reply(307, "Location: /second", ""),
            ["GET", ..] => reply(200, "", &text),
            _ => reply(500, "", ""),
        }
    });
    let elsewhere = format!("Location: http://{}/first", storage.address);
    let registry = Scripted::start(move |request| match request {
        _ if !request.contains(BASIC) => reply(401, "WWW-Authenticate: Basic realm=\"test\"", ""),
        _ if request.contains("/blobs/") => reply(307, &elsewhere, ""),
        _ => serve_specs(request, &[(&text, "")]),
    });
    desk.validate(&registry.image(), LOGIN).ends(0, "Compatible");
    desk.attach(&registry.image(), &spec("a", "debian"), LOGIN).ends(2, "HTTP status 500");
    let requests = storage.requests();
    assert!(requests.len() == 4 && !requests.concat().contains("authorization"), "{requests:#?}");
}

#[test]
fn a_server_behind_a_redirect_cannot_ask_for_the_login() {
    let (desk, tokens) = (Desk::new(), token_service());
    let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{}/token\"", tokens.address);
    let storage = Scripted::start(move |_| reply(401, &challenge, ""));
    let registry =
        Scripted::start(move |_| reply(302, &format!("Location: http://{}/", storage.address), ""));
    desk.validate(&registry.image(), LOGIN).ends(2, "HTTP status 401");
    assert_eq!(tokens.requests(), [""; 0]);
}
