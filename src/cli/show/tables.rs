//! Tables that fit the terminal.

use anstyle::Style;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use serde_json::{Map, Value};

use super::cells::{cell, is_blank, short_id};
use crate::cli::terminal::{printable, styled};

/// The columns of the common lists, by the list's key. Each is a field, or `HEADER=path|other path`.
/// A column that is empty in every row is left out.
const COLUMNS: &[(&str, &str)] = &[
    (
        "goals",
        "=is_primary_focus ID=goal_id state WAITS=waiting_for|pause/cause horizon origin \
                     SCORE=arbiter_score DUE=due_at title",
    ),
    (
        "intentions",
        "=is_primary_focus ID=goal_id horizon origin SCORE=arbiter_score WORKER=claim/worker title",
    ),
    ("nodes", "=is_primary_focus ID=goal_id state horizon origin progress title"),
    ("edges", "from relation to"),
    ("history", "#=revision at change state actor PLAN=plan/plan_id reason"),
    ("plans", "ID=plan_id outcome ATTACHED=attached_at summary"),
    ("terms", "name value weight contribution"),
    ("held_back_by", "kind GOAL=goal_id RULES=rule_ids reason"),
    ("pending", "GOAL=goal_id AREAS=consent_scope/life_areas QUESTION=user_message|title"),
    (
        "recorded",
        "decision GOAL=consent_scope/goal_id AREAS=consent_scope/life_areas PEOPLE=consent_scope/people \
         BY=recorded_by AT=recorded_at EXPIRES=expires_at",
    ),
    ("rules", "id layer effect amended target"),
    (
        "entries",
        "#=number at kind BY=initiator GOAL=goal_id decision DETAIL=rule_id|reason_codes|rationale|new_value",
    ),
    ("predictions", "ID=prediction_id status confidence UNTIL=window_end statement"),
    ("beliefs", "ID=belief_id confidence EVIDENCE=evidence_count statement"),
    ("evidence", "at by supports weight BEFORE=confidence_before AFTER=confidence_after summary"),
    ("hypotheses", "ID=hypothesis_id cause effect within statement"),
    ("buckets", "from to count CONFIDENCE=mean_confidence accuracy brier"),
    ("questions", "ID=question_id source GOAL=goal_id text"),
    ("cycles", "#=number at CANDIDATES=candidates/text"),
    ("suggestions", "ID=goal_id title into INTO_TITLE=into_title similarity"),
    ("members", "node partitions publishes"),
    (
        "partitions",
        "partition node serving PROCESSED=percepts_processed LAG=percept_lag UNPUBLISHED=outbox_pending",
    ),
    ("rejected", "SEQ=stream_seq AT=time USER=user_id error"),
    ("users", "USER=user_id open_goals epoch seq"),
];

/// The fields for which a command takes a prefix.
const SHORTENED: &[&str] = &["goal_id", "belief_id", "hypothesis_id", "from", "to", "into"];
/// Only a column wider than this, or one with several words for a header, wraps when the terminal is narrow.
const WIDEST_WHOLE: u16 = 24;
const GAP: u16 = 2;
/// The columns that a narrow terminal goes without, in the order in which they go.
const DISPENSABLE: &[&str] = &["ORIGIN", "HORIZON", "AT", "DUE", "SCORE", "TARGET", "AMENDED", "BY"];

/// `key` is the name of the list.
pub fn of(key: &str, items: &[Value]) -> String {
    let chosen = COLUMNS.iter().find(|(name, _)| *name == key).map(|(_, columns)| {
        let columns = columns.split(' ').map(|column| column.split_once('=').unwrap_or((column, column)));
        columns.map(|(header, paths)| column(header, items.iter().map(|item| at(item, paths)))).collect()
    });
    with_header(chosen.unwrap_or_else(|| every_column(&items.iter().collect::<Vec<_>>())))
}

/// Records under their names. Where there are few with many fields, each gets a column and not a row.
pub fn by_name(records: &Map<String, Value>) -> String {
    let names = column("", records.keys().map(|name| printable(name)));
    let mut columns = [vec![names], every_column(&records.values().collect::<Vec<_>>())].concat();
    if columns.len() > 2 * records.len() {
        let turned = |row: usize| {
            let mut cells = columns
                .iter()
                .map(|cells| if row == 0 { cells[0].to_lowercase() } else { cells[row].clone() });
            column(&cells.next().unwrap_or_default(), cells)
        };
        columns = (0..=records.len()).map(turned).collect();
    }
    with_header(columns)
}

pub fn pairs(pairs: Vec<[String; 2]>) -> String {
    fitted(pairs.into_iter().map(|[name, value]| vec![name.replace('_', " "), value]))
}

pub fn wrapped(text: &str) -> String {
    fitted([vec![text.to_owned()]].into_iter())
}

/// A header, and a cell for each row.
type Column = Vec<String>;

fn column(header: &str, cells: impl Iterator<Item = String>) -> Column {
    [printable(header).replace('_', " ").to_uppercase()].into_iter().chain(cells).collect()
}

fn every_column(items: &[&Value]) -> Vec<Column> {
    let fields = items.iter().filter_map(|item| item.as_object()).flatten();
    let keys: Map<_, _> = fields.map(|(key, _)| (key.clone(), Value::Null)).collect();
    super::in_order(&keys)
        .map(|(key, _)| column(key, items.iter().map(|item| shown(key, &item[key]))))
        .collect()
}

/// The first of `paths` that leads to a value. A path through a list leads into each item.
fn at(item: &Value, paths: &str) -> String {
    let follow = |path: &str| match (path.split_once('/'), item) {
        (_, Value::Array(items)) => items.iter().map(|it| at(it, path)).collect::<Vec<_>>().join(" | "),
        (Some((key, rest)), _) => at(&item[key], rest),
        (None, _) => shown(path, &item[path]),
    };
    paths.split('|').map(follow).find(|text| !text.is_empty()).unwrap_or_default()
}

fn shown(key: &str, value: &Value) -> String {
    match value {
        Value::Bool(is_focus) if key == "is_primary_focus" => if *is_focus { "*" } else { "" }.into(),
        Value::String(id) if SHORTENED.contains(&key) => short_id(id),
        Value::String(time) if key == "due_at" => printable(time).chars().take(10).collect(),
        blank if is_blank(blank) => String::new(),
        other => cell(key, other),
    }
}

fn with_header(mut columns: Vec<Column>) -> String {
    columns.retain(|cells| cells.iter().skip(1).any(|cell| !cell.is_empty()));
    let needed = |columns: &[Column]| -> usize {
        let width = |cells: &Column| cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        columns
            .iter()
            .map(|cells| width(cells).min(usize::from(WIDEST_WHOLE) * 3 / 2) + usize::from(GAP))
            .sum()
    };
    if let Some(room) = room() {
        for header in DISPENSABLE {
            if needed(&columns) > room.into() {
                columns.retain(|cells| cells[0] != *header);
            }
        }
    }
    let height = columns.first().map_or(0, Vec::len);
    let table =
        fitted((0..height).map(|row| columns.iter_mut().map(|it| std::mem::take(&mut it[row])).collect()));
    let (header, rows) = table.split_once('\n').unwrap_or_default();
    format!("{}\n{rows}", styled(Style::new().bold(), header))
}

/// The terminal's width. One that has not been given a size reports 0.
fn room() -> Option<u16> {
    Table::new().width().filter(|width| *width > 0)
}

fn fitted(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if room().is_some() {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    let widths = table.column_max_content_widths();
    let first = table.row(0).into_iter().flat_map(|row| row.cell_iter());
    let is_header = |text: String| text.contains(' ') && !text.contains(char::is_lowercase);
    let long_headers: Vec<_> = first.map(|cell| is_header(cell.content())).collect();
    for ((column, width), may_wrap) in table.column_iter_mut().zip(widths).zip(long_headers) {
        column.set_padding((0, GAP));
        if width <= WIDEST_WHOLE && !may_wrap {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt() + "\n"
}
