//! The judge confirms the intended store and no other. Each seed makes a store, a save and some mishaps.

use fastrand::Rng;
use oaf_engine::inputs::Inputs;
use oaf_engine::judge::{Baseline, Check, Neighbour};
use oaf_engine::ports::Reading;
use oaf_model::check::{Allowance, Audit, Effect};
use oaf_model::records::Table;
use oaf_model::report::Verdict;
use oaf_model::verify::Frame;
use serde_json::{Value, json};

const SEEDS: u64 = 4000;
const WHO: [&str; 5] = ["K-1", "K-1-2", "K-1.1", "k-1", "K-10"];
const NOTES: [&str; 3] = ["071", "71", "é"];

/// `id`, `who`, `note`, `amount`. Values come from small sets, so that near misses are common.
type Row = (u64, &'static str, &'static str, i64);

#[derive(Clone, Debug)]
struct Store {
    keyed: bool,
    rows: Vec<Row>,
    log: usize,
    last_id: u64,
}

impl Store {
    fn random(rng: &mut Rng) -> Self {
        let mut store = Self { keyed: rng.bool(), rows: Vec::new(), log: rng.usize(..3), last_id: 0 };
        (0..rng.usize(..7)).for_each(|_| store.add(row(rng)));
        store
    }

    fn add(&mut self, row: Row) {
        self.last_id += 1;
        self.rows.push((self.last_id, row.1, row.2, row.3));
    }

    fn mishap(&mut self, rng: &mut Rng, with_log: bool) {
        let (other, at) = (row(rng), rng.usize(..self.rows.len().max(1)));
        match (rng.u8(..7), self.rows.get_mut(at)) {
            (0, Some(row)) => row.1 = other.1,
            (1, Some(row)) => row.2 = other.2,
            (2, Some(row)) => row.3 = other.3,
            (3, Some(_)) => drop(self.rows.remove(at)),
            (4, Some(&mut twin)) => self.add(twin),
            (5, _) if with_log => self.log += 2,
            _ => self.add(other),
        }
    }

    /// All that a reader could tell apart. A new row's id is the app's to choose.
    fn content(&self, before: &Store) -> Vec<Row> {
        let id = |id| if self.keyed && id <= before.last_id { id } else { 0 };
        let mut rows: Vec<_> = self.rows.iter().map(|row| (id(row.0), row.1, row.2, row.3)).collect();
        rows.sort_unstable();
        rows
    }

    fn read(&self, rng: &mut Rng) -> Reading {
        let skip = usize::from(!self.keyed);
        let cells = |row: &Row| [json!(row.0), json!(row.1), json!(row.2), json!(row.3)][skip..].to_vec();
        let mut claims = Table {
            name: "claims".into(),
            columns: ["id", "who", "note", "amount"][skip..].iter().map(|name| name.to_string()).collect(),
            key: Vec::from_iter(self.keyed.then(|| "id".to_owned())),
            rows: self.rows.iter().map(cells).collect(),
            ..Table::default()
        };
        if rng.bool() {
            rng.shuffle(&mut claims.rows);
        }
        let rows = vec![vec![json!("saved")]; self.log];
        let log = Table { name: "log".into(), columns: vec!["text".into()], rows, ..Table::default() };
        Reading { answers: vec![claims.clone()], everything: vec![claims, log] }
    }
}

fn row(rng: &mut Rng) -> Row {
    (0, WHO[rng.usize(..WHO.len())], NOTES[rng.usize(..NOTES.len())], rng.i64(1..4))
}

/// With `with_log`, the whole store is audited and a save may add one row to the log.
fn check(effects: Value, with_log: bool) -> Check {
    let mut effects: Vec<Effect> = serde_json::from_value(effects).unwrap();
    effects.iter_mut().for_each(|effect| effect.table = "claims".into());
    let audit = match with_log {
        true => Audit {
            allowed: vec![Allowance { table: "log".into(), added: 1, ..Allowance::default() }],
            ..Audit::default()
        },
        false => Audit { frame: Some(Frame::default()), ..Audit::default() },
    };
    Check::resolve(&effects, Some(&audit), &Inputs::default()).unwrap()
}

/// One of the ways to say that `row` is added.
fn adding(rng: &mut Rng, (_, who, note, amount): Row) -> Value {
    let (part, amount) = (json!({"who": who, "note": note}), format!("{amount}.00"));
    let whole = json!({"who": who, "note": note, "amount": amount});
    let added = |fields: &Value| json!({"kind": "record_written", "match": fields, "count_new_only": true});
    let exactly = json!({"kind": "exact_new_set", "new_records": [whole]});
    match rng.u8(..4) {
        0 => json!([added(&whole)]),
        1 => {
            json!([added(&part), {"kind": "field_equals", "match": part, "field": "amount", "value": amount}])
        }
        2 => json!([exactly]),
        _ => json!([added(&part), exactly]),
    }
}

/// An add, an edit or a deletion: its effects, and the store that it is meant to leave.
fn save(rng: &mut Rng, before: &Store) -> (Value, Store) {
    let mut after = before.clone();
    let is_alone = |row: &Row| before.rows.iter().filter(|other| other.1 == row.1).count() == 1;
    let effects = match (rng.u8(..3), before.rows.iter().position(is_alone)) {
        (0, Some(at)) => {
            let row = &mut after.rows[at];
            row.3 = row.3 % 3 + 1;
            json!([{"kind": "field_equals", "match": {"who": row.1}, "field": "amount", "value": row.3.to_string()}])
        }
        (1, Some(at)) => {
            let (_, who, note, amount) = after.rows.remove(at);
            let fields = json!({"who": who, "note": note, "amount": amount.to_string()});
            json!([{"kind": "record_written", "match": fields, "expected_count": 0}])
        }
        _ => {
            let new = row(rng);
            after.add(new);
            adding(rng, new)
        }
    };
    (effects, after)
}

fn baseline(check: &Check, store: &Store, rng: &mut Rng) -> Baseline {
    Baseline::from_bytes(&check.baseline(&store.read(rng)).to_bytes()).unwrap()
}

#[test]
fn confirms_the_intended_store_and_no_other() {
    let mut confirmed = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (before, with_log) = (Store::random(rng), rng.bool());
        let (effects, intended) = save(rng, &before);
        let check = check(effects.clone(), with_log);
        let mut after = if rng.u8(..5) == 0 { before.clone() } else { intended.clone() };
        after.log += usize::from(with_log && rng.bool());
        (0..rng.usize(..3)).for_each(|_| after.mishap(rng, with_log));

        let (judgement, _) = check.judge(&baseline(&check, &before, rng), &after.read(rng), &[]);
        let is_right = after.content(&before) == intended.content(&before) && after.log <= before.log + 1;
        let story = format!("seed {seed}: {effects}\n{before:?}\n{after:?}\n{}", judgement.reason);
        assert_eq!(judgement.verdict == Verdict::Confirmed, is_right, "{story}");
        confirmed += u64::from(is_right);
    }
    assert!((SEEDS / 5..SEEDS / 2).contains(&confirmed), "{confirmed} of the stores were right");
}

#[test]
fn a_neighbour_explains_its_own_row_and_no_more() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (before, ours) = (Store::random(rng), row(rng));
        let theirs = if rng.bool() { ours } else { row(rng) };
        let (our_check, their_check) = (check(adding(rng, ours), false), check(adding(rng, theirs), false));
        let (our_baseline, their_baseline) =
            (baseline(&our_check, &before, rng), baseline(&their_check, &before, rng));

        let (mut after, they_wrote) = (before.clone(), rng.bool());
        let mut credited = None;
        if they_wrote {
            after.add(theirs);
            credited = rng.bool().then(|| their_check.judge(&their_baseline, &after.read(rng), &[]).1);
        }
        let is_judged = credited.is_some();
        (0..rng.usize(..3)).for_each(|_| after.add(ours));
        if rng.u8(..4) == 0 {
            after.add(row(rng));
        }

        let with = |rows: &[Row]| {
            let mut store = before.clone();
            rows.iter().for_each(|row| store.add(*row));
            store.content(&before) == after.content(&before)
        };
        // While the neighbour has no verdict, a lone row with our values may be ours. The ledger credits it once.
        let is_right = with(&[ours, theirs]) || (!is_judged && with(&[ours]));
        let neighbour = Neighbour { check: their_check, known_rows: their_baseline.known_rows(), credited };
        let (judgement, claimed) =
            our_check.judge(&our_baseline, &after.read(rng), std::slice::from_ref(&neighbour));
        let story =
            format!("seed {seed}: {ours:?} beside {theirs:?}\n{before:?}\n{after:?}\n{}", judgement.reason);
        assert_eq!(judgement.verdict == Verdict::Confirmed, is_right, "{story}");
        assert!(neighbour.credited.iter().flatten().all(|row| !claimed.contains(row)), "{story}");
    }
}
