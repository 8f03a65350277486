//! Runaway templates fail and name the limit; heavy real ones pass.

use nfd_template::{Data, Template};

use crate::render;

const STEPS: &str = "limit of 1000000 steps";
const MEMORY: &str = "memory limit of 16 MiB";
const TEXT: &str = "size limit of 1 MiB";
const NESTING: &str = "nesting depth limit of 100";
const CALLS: &str = "call depth limit of 300";

fn assert_stops(source: &str, limit: &str) {
    let error = render(source).err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(limit), "{source:.200}: {error}");
}

#[test]
fn runaways_name_their_limit() {
    for (source, limit) in [
        ("{{ range until 1000000000 }}{{ end }}", MEMORY),
        ("{{ range 1000000000 }}{{ end }}", STEPS),
        ("{{ seq 1000000000 }}", TEXT),
        (r#"{{ repeat 1000000000 "a" }}"#, TEXT),
        (r#"{{ indent 9223372036854775807 "a" }}"#, TEXT),
        (r#"{{ printf "%999999d%999999d" 1 2 }}"#, TEXT),
        (r#"{{ $s := repeat 9999 "a" }}{{ replace "a" $s $s }}"#, TEXT),
        (r#"{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#, TEXT),
        (r#"{{ $s := repeat 9999 "a" }}{{ range 9999 }}{{ $s }}{{ end }}"#, TEXT),
        (r#"{{ range 99 }}{{ $_ := repeat 999999 "a" }}{{ end }}"#, MEMORY),
        ("{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}", MEMORY),
        (
            "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ deepEqual $l $l }}",
            STEPS,
        ),
        ("{{ uniq (until 9999) }}", STEPS),
        (r#"{{ regexFindAll "a.*b|a" (repeat 99999 "a") -1 }}"#, STEPS),
        (r#"{{ range 9999 }}{{ regexMatch (print "a" .) "" }}{{ end }}"#, MEMORY),
        (r#"{{ regexMatch `\pL{999}` "" }}"#, "regexp size limit"),
        (r#"{{ regexReplaceAll (repeat 3000 "(a?)") "a" "" }}"#, "regexp size limit"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, CALLS),
        (r#"{{ fromJson (print (repeat 999 "[") (repeat 999 "]")) }}"#, NESTING),
    ] {
        assert_stops(source, limit);
    }
}

#[test]
fn the_source_is_limited() {
    assert_stops(&format!("{{{{ {}1{} }}}}", "(".repeat(10_000), ")".repeat(10_000)), NESTING);
    assert_stops(&"{{if 1}}".repeat(8000), NESTING);
    assert_stops(&"a".repeat((64 << 10) + 1), "template size limit of 64 KiB");
    assert!(render(&"a".repeat(64 << 10)).is_ok());
}

/// Everything that recurses, at its deepest and all at once, on the stack of an ordinary thread.
#[test]
fn the_deepest_render_fits_a_small_stack() {
    let deep_regexp = format!("regexMatch (print `{}a{}`) `a`", "(b|c".repeat(32), ")*".repeat(32));
    let walks = ["print $d", "toPrettyJson $d", "deepCopy $d", "deepEqual $d $e", "merge $d $e"];
    let cycles =
        r#"{{ $d := dict }}{{ $_ := set $d "k" $d }}{{ $e := dict }}{{ $_ := set $e "k" $e }}"#;
    let run = move || {
        for leaf in walks.into_iter().chain([&*deep_regexp]) {
            let calls = format!("{}({leaf}){}", "(not ".repeat(95), ")".repeat(95));
            let source = format!(
                r#"{{{{ define "a" }}}}{{{{ range 1 }}}}{{{{ if $ }}}}{{{{ template "a" sub $ 1 }}}}{{{{ else }}}}{cycles}{{{{ {calls} }}}}{{{{ fail "reached" }}}}{{{{ end }}}}{{{{ end }}}}{{{{ end }}}}{{{{ template "a" 66 }}}}"#
            );
            assert!(Template::parse(&source).is_ok());
            assert_stops(&source, if walks.contains(&leaf) { NESTING } else { "reached" });
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_whole_kernel_config_is_within_the_budgets() {
    let names: Vec<_> = (0..10_000).map(|index| format!("SOME_OPTION_{index}")).collect();
    let mut data = Data::default();
    data.add("kernel", "config", names.iter().map(|name| [("Name", &**name), ("Value", "y")]));
    let source = r#"{{ $all := list }}{{ $seen := dict }}
        {{- range .kernel.config }}{{ if regexMatch "^SOME_" .Name }}
            {{- $all = append $all (lower .Name) }}{{ $_ := set $seen .Value true }}
        {{- end }}{{ end }}{{ join "," $all | splitList "," | len }} {{ keys $seen }}"#;
    assert_eq!(Template::parse(source).unwrap().render(&data).unwrap(), "10000 [y]");
}
