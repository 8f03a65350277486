//! Gives the program on Windows the stack that it has elsewhere.
//!
//! The default there is 1 MiB, and the limits on nesting in templates and regexps count on 2.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
}
