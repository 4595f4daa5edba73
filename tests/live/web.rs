//! Previews of a page's element, and their patches.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::bed::*;

fn submitting(asked: &Value, variant: Value) -> Value {
    with(ids(asked), json!({"variants": [variant]}))
}

#[test]
fn a_patch_can_be_read_then_lands_whole_with_its_mode_and_history() {
    let mut bed = Bed::new();
    fs::set_permissions(bed.path("index.html"), fs::Permissions::from_mode(0o604)).unwrap();
    let (mut agent, asked) = (bed.agent(), bed.person.ok("live_request", tweaking()));
    assert_eq!(agent.hear(&asked)["element"], tweaking()["element"]);
    let mut variant = agent.red_variant();
    let prefixed = format!("sha256:{}", variant["base_files"][0]["sha256"].as_str().unwrap());
    variant["base_files"][0]["sha256"] = json!(prefixed);
    agent.ok("live_submit_web", submitting(&asked, variant.clone()));
    agent.refused("live_submit_web", submitting(&asked, variant), "invalid_state");

    let files = bed.person.ok("live_preview_read", ids(&asked))["files"].take();
    assert_eq!(pluck(&files, "content"), json!(red_files().map(|(_, content)| content)));
    assert_eq!(pluck(&files, "current"), json!([PAGE, STYLE, null]));
    let edit_id = bed.person.ok("live_resolve", accepting(&asked, "v1"))["edit_id"].take();
    for (path, content) in red_files() {
        assert_eq!(bed.read(path), content);
        assert_eq!(bed.person.history(path)[0]["edit_id"], edit_id);
    }
    assert_eq!(fs::metadata(bed.path("index.html")).unwrap().permissions().mode() & 0o777, 0o604);

    bed.person.ok("live_revert", json!({"edit_id": edit_id}));
    assert_eq!([bed.read("index.html"), bed.read("style.css")], [PAGE, STYLE]);
    assert!(!bed.path("css/red.css").exists());
}

#[test]
fn drift_in_one_file_writes_none() {
    let mut bed = Bed::new();
    let asked = bed.person.ok("live_request", tweaking());
    bed.agent().propose_red(&asked);
    bed.write("style.css", "h1 { color: blue }\n");
    bed.person.refused("live_resolve", accepting(&asked, "v1"), "base_drift");
    assert_eq!([bed.read("index.html"), bed.read("style.css")], [PAGE, "h1 { color: blue }\n"]);
    assert_eq!(bed.standing(&asked), json!(["resolved", "invalidated", "invalidated"]));
}

#[test]
fn a_visual_only_variant_cannot_be_accepted() {
    let mut bed = Bed::new();
    let asked = bed.person.ok("live_request", tweaking());
    let variant = json!({"label": "Look", "dom_preview_ops": [{"type": "setText", "value": "Store"}]});
    bed.agent().ok("live_submit_web", submitting(&asked, variant));
    bed.person.refused("live_resolve", accepting(&asked, "v1"), "no_candidate");
    assert_eq!((bed.read("index.html").as_str(), &bed.standing(&asked)[2]), (PAGE, &json!("ready")));
}

#[test]
fn unsafe_dom_ops_and_a_target_without_a_base_hash_are_refused_at_submit() {
    let mut bed = Bed::new();
    let (mut agent, asked) = (bed.agent(), bed.person.ok("live_request", tweaking()));
    let style = |value| json!({"type": "setStyle", "prop": "background", "value": value});
    let handler = json!({"type": "setAttr", "name": "onclick", "value": "go()"});
    for op in [handler, style("url(a.png)"), style("\\75rl(a.png)"), style("image-set('a.png' 1x)")] {
        let variant = json!({"label": "x", "dom_preview_ops": [op]});
        assert!(
            agent
                .refused("live_submit_web", submitting(&asked, variant), "invalid_args")
                .contains("dom_preview_ops/0")
        );
    }
    let mut variant = agent.red_variant();
    variant["base_files"].as_array_mut().unwrap().remove(1);
    assert!(
        agent.refused("live_submit_web", submitting(&asked, variant), "invalid_args").contains("style.css")
    );
    assert_eq!(bed.standing(&asked)[2], "requested");
}
