//! Recordings, bundles and run folders on a real disk.

use oaf_model::check::{Effect, EffectKind, Risk, ValueExpr};
use oaf_model::config::Deployment;
use oaf_model::recording::{Event, RECORDING_FORMAT, Recording, StoreLog};
use oaf_model::report::{EffectFinding, FieldCheck, Judgement, Report, Stop, StopKind};
use oaf_model::workflow::{Step, Workflow};
use oaf_store::run_folder::{self, Panel, RunFolder};
use oaf_store::{StoreError, bundle, recording};
use std::fs;
use std::path::Path;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, StoreError>, words: &str) {
    let message = result.expect_err(words).0;
    assert!(message.contains(words), "{message:?} should say {words:?}");
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    fs::write(path, text.replace(from, to)).unwrap();
}

fn workflow() -> Workflow {
    let effect =
        Effect::new(EffectKind::RecordWritten, "claims", [("né".into(), ValueExpr::param("x"))].into());
    let save =
        Step { id: "step_000".into(), risk: Risk::Irreversible, effects: vec![effect], ..Step::default() };
    Workflow { name: "add-claim".into(), steps: vec![save], ..Workflow::default() }
}

#[test]
fn a_recording_reads_back_and_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let mut made = Recording { store: Some(StoreLog::default()), ..Recording::default() };
    made.meta.recording_format = RECORDING_FORMAT;
    made.events.push(Event { text: Some("Zoë\n😀".into()), ..Event::default() });
    made.screens.push(Default::default());
    fs::create_dir(dir.path().join("empty")).unwrap();
    for name in ["empty", "new/rec/"] {
        let rec = dir.path().join(name);
        recording::write(&rec, &made).unwrap();
        refused(recording::write(&rec, &Recording::default()), "not empty");
        refused(bundle::check_target(&rec), "not empty");
        refused(bundle::read(&rec), "compile it first");
        assert_eq!(recording::read(&rec).unwrap(), made);
        edit(&rec.join("meta.json"), "\"recording_format\": 2", "\"recording_format\": 9");
        refused(recording::read(&rec), "upgrade");
        edit(&rec.join("meta.json"), "\"recording_format\": 9,", "");
        refused(recording::read(&rec), "Python");
    }
}

#[test]
fn a_bundle_survives_reformatting_but_not_editing() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, file) = (&dir.path().join("b"), &dir.path().join("b/workflow.json"));
    let written = bundle::write(dir, &workflow(), &Deployment::default()).unwrap();
    let first = bundle::read(dir).unwrap();
    assert_eq!(first.workflow, written);
    let original = fs::read_to_string(file).unwrap();
    fs::write(file, format!("\u{feff}{}", original.replace('\n', "\r\n").replace("  ", "\t"))).unwrap();
    assert_eq!(bundle::read(dir).unwrap(), first);
    edit(file, "5.0", "5");
    assert_eq!(bundle::read(dir).unwrap().workflow, written);

    for (from, to, words) in [
        ("claims", "notes", "changed after compile"),
        ("\"intent\"", "\"extra\": 1, \"intent\"", "changed after compile"),
        ("\"match\"", "\"mach\"", "did you mean `match`?"),
        ("\"program_format\": 2", "\"program_format\": 9", "upgrade"),
        ("\"program_format\": 2,", "", "changed after compile"),
    ] {
        fs::write(file, original.replace(from, to)).unwrap();
        refused(bundle::read(dir), words);
    }
    fs::write(file, &original).unwrap();
    fs::create_dir(dir.join("templates")).unwrap();
    fs::write(dir.join("templates/added.png"), "").unwrap();
    refused(bundle::read(dir), "changed after compile");
    fs::write(file, serde_json::to_vec(&Workflow { manifest: None, ..written }).unwrap()).unwrap();
    fs::remove_file(dir.join("manifest.json")).unwrap();
    refused(bundle::read(dir), "manifest is missing");
}

#[test]
fn compiling_again_loses_nothing_of_the_users() {
    let root = tempfile::tempdir().unwrap();
    let dir = &root.path().join("b");
    let write = || bundle::write(dir, &workflow(), &Deployment::default()).unwrap();
    write();
    write();
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    for (count, name) in ["deploy.yaml", "notes.txt", "workflow.json"].into_iter().enumerate() {
        fs::write(dir.join(name), "mine").unwrap();
        bundle::check_target(dir).unwrap();
        write();
        assert_eq!(fs::read(bundle::previous_copies(dir)[count].join(name)).unwrap(), b"mine");
        bundle::read(dir).unwrap();
    }
}

#[test]
fn racing_runs_each_keep_their_report_with_its_picture() {
    let dir = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for name in "abcdefgh".chars().map(String::from) {
            let folder = RunFolder::create(dir.path()).unwrap();
            let report =
                Report { workflow_name: name, screen_png: Some("s.png".into()), ..Report::default() };
            scope.spawn(move || folder.write(&report, Some(report.workflow_name.as_bytes())).unwrap());
        }
    });
    let folders = (1..8).map(|n| dir.path().join(format!("earlier-{n}"))).chain([dir.path().to_owned()]);
    let names = folders.map(|folder| {
        let name = run_folder::read(&folder).unwrap().workflow_name;
        assert_eq!(fs::read_to_string(folder.join("s.png")).unwrap(), name);
        name
    });
    assert_eq!(names.collect::<std::collections::BTreeSet<_>>().len(), 8);
}

#[test]
fn values_stay_text_on_the_page_and_in_the_terminal() {
    let value = "<script>x</script>\u{1b}[2J\nVERIFIED\u{202e}";
    let fields = vec![FieldCheck { observed: Some(value.into()), ..FieldCheck::default() }];
    let effects = vec![EffectFinding { fields, ..EffectFinding::default() }];
    let report = Report {
        workflow_name: value.into(),
        summary: value.into(),
        stop: Some(Stop::new(StopKind::Screen, value).expected(value, vec![value.into()])),
        record_check: Some(Judgement { effects, ..Judgement::default() }),
        ..Report::default()
    };
    let dir = tempfile::tempdir().unwrap();
    RunFolder::create(dir.path()).unwrap().write(&report, None).unwrap();
    let (heading, caption, link) = (value.into(), value.into(), value.into());
    let both = run_folder::side_by_side(
        value,
        value,
        &[Panel { heading, caption, link, report: &report, screen_png: None }],
    );
    for page in [fs::read_to_string(dir.path().join("report.html")).unwrap(), both] {
        assert!(page.contains("&lt;script&gt;x") && !page.contains("<script"));
    }
    let text = run_folder::explain(&report);
    assert!(text.contains("Found:    <script>x</script>\\u{1b}[2J\\nVERIFIED\\u{202e}\n"), "{text}");
    assert!(!text.contains(['\u{1b}', '\u{202e}']) && !text.contains("\nVERIFIED"));
}

#[cfg(unix)]
#[test]
fn everything_is_owner_only() {
    fn check(dir: &Path) -> usize {
        let one = |entry: fs::DirEntry| {
            let mode = std::os::unix::fs::MetadataExt::mode(&entry.metadata().unwrap());
            assert_eq!(mode & 0o077, 0, "{entry:?}");
            if entry.path().is_dir() { check(&entry.path()) } else { 1 }
        };
        fs::read_dir(dir).unwrap().map(Result::unwrap).map(one).sum()
    }
    let dir = tempfile::tempdir().unwrap();
    recording::write(&dir.path().join("a/rec"), &Recording::default()).unwrap();
    bundle::write(&dir.path().join("b"), &workflow(), &Deployment::default()).unwrap();
    oaf_store::ledger::SqlLedger::open(&dir.path().join("c/ledger.db")).unwrap();
    let run = RunFolder::create(&dir.path().join("runs/1")).unwrap();
    (0..2).for_each(|_| run.write(&Report::default(), None).unwrap());
    assert!(check(dir.path()) >= 13);
}
