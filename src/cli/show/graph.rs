//! The reply to `goal.graph` as a tree, or in the languages of Mermaid and Graphviz.

use anstyle::{AnsiColor, Style};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::cells::short_id;
use crate::cli::terminal::{printable, styled};
use crate::mind::refusal::shortened;

/// Deeper levels of a tree are indented no further, since a chain of goals may be thousands long.
const DEEPEST_INDENT: usize = 24;
/// A picture's labels are cut to this many characters.
const LABEL_CHARS: usize = 80;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Drawing {
    #[default]
    Table,
    Tree,
    Mermaid,
    Dot,
}

/// An edge, by the places of its ends among the nodes.
type Edge<'a> = (usize, &'a str, usize);

fn text<'a>(item: &'a Value, key: &str) -> &'a str {
    item[key].as_str().unwrap_or_default()
}

/// A tree also shows which goals wait for consent, if `graph` has the list `pending` of `consent.list`.
pub fn draw(graph: &Value, drawing: Drawing) -> String {
    let list = |key: &str| graph[key].as_array().map(Vec::as_slice).unwrap_or_default();
    let nodes = list("nodes");
    let places: HashMap<_, _> =
        nodes.iter().enumerate().map(|(at, node)| (text(node, "goal_id"), at)).collect();
    let edge =
        |it| Some((*places.get(text(it, "from"))?, text(it, "relation"), *places.get(text(it, "to"))?));
    let edges: Vec<Edge<'_>> = list("edges").iter().filter_map(edge).collect();
    match drawing {
        Drawing::Mermaid => mermaid(nodes, &edges),
        Drawing::Dot => dot(nodes, &edges),
        Drawing::Tree | Drawing::Table => tree(nodes, &edges, list("pending")),
    }
}

fn tree(nodes: &[Value], edges: &[Edge<'_>], pending: &[Value]) -> String {
    // A question without a title is about something that a goal would do, and not about the goal.
    let waiting: HashSet<_> =
        pending.iter().filter(|it| it["title"].is_string()).map(|it| text(it, "goal_id")).collect();
    let note = |node| if waiting.contains(text(node, "goal_id")) { ", needs consent" } else { "" }.to_owned();
    let (mut children, mut notes) = (vec![Vec::new(); nodes.len()], Vec::from_iter(nodes.iter().map(note)));
    let (mut is_child, mut is_drawn) = (vec![false; nodes.len()], vec![false; nodes.len()]);
    let id = |at: usize| short_id(text(&nodes[at], "goal_id"));
    for &(from, relation, to) in edges {
        match relation {
            "decomposes_into" => {
                children[from].push(to);
                is_child[to] = true;
            }
            "blocks" if text(&nodes[from], "state") == "completed" => {}
            "blocks" => notes[to] += &format!(", blocked by {}", id(from)),
            other => notes[from] += &format!(", {} {}", other.replace('_', " "), id(to)),
        }
    }
    let roots = (0..nodes.len()).rev().filter(|at| !is_child[*at]);
    // Each has its place, the lines of its ancestors, and its own branch with that branch's continuation.
    let mut stack: Vec<_> = roots.map(|at| (at, String::new(), ("", ""))).collect();
    let mut drawn = String::new();
    while let Some((at, mut indent, (branch, below))) = stack.pop() {
        let (node, is_repeat) = (&nodes[at], std::mem::replace(&mut is_drawn[at], true));
        let style = match text(node, "state") {
            "active" => AnsiColor::Green.on_default(),
            "paused" => AnsiColor::Yellow.on_default(),
            "proposed" => Style::new(),
            _ => Style::new().dimmed(),
        };
        let progress = node["progress"].as_f64().filter(|it| *it > 0.0 && *it < 1.0);
        let progress = progress.map_or(String::new(), |it| format!(", {:.0}%", it * 100.0));
        let focus = if node["is_primary_focus"] == true { ", focus" } else { "" };
        let rest = if is_repeat { ", as above" } else { &notes[at] };
        let about = styled(style, &format!("[{}{focus}{progress}{rest}]", text(node, "state")));
        let name = styled(Style::new().dimmed(), &id(at));
        drawn += &format!("{indent}{branch}{}  {name}  {about}\n", printable(text(node, "title")));
        if indent.chars().count() < 3 * DEEPEST_INDENT {
            indent += below;
        }
        let branches = [("└─ ", "   ")].into_iter().chain(std::iter::repeat(("├─ ", "│  ")));
        let under = children[at].iter().rev().filter(|_| !is_repeat).zip(branches);
        stack.extend(under.map(|(child, branch)| (*child, indent.clone(), branch)));
    }
    drawn
}

fn label(node: &Value) -> String {
    printable(&shortened(text(node, "title"), LABEL_CHARS))
}

fn mermaid(nodes: &[Value], edges: &[Edge<'_>]) -> String {
    // Mermaid reads HTML, Markdown and directives even in quotes, so all but harmless marks become entities.
    let escape = |c: char| match c.is_ascii_punctuation() && !",.-'?!/".contains(c) {
        true => format!("#{};", u32::from(c)),
        false => c.into(),
    };
    let nodes = nodes.iter().enumerate().map(|(at, node)| {
        let label: String = label(node).chars().map(escape).collect();
        format!("  n{at}[\"{label}\"]:::{}\n", text(node, "state"))
    });
    let edges = edges.iter().map(|(from, relation, to)| match *relation {
        "decomposes_into" => format!("  n{from} --> n{to}\n"),
        other => format!("  n{from} -.->|{}| n{to}\n", other.replace('_', " ")),
    });
    let styles = "  classDef active stroke-width:3px\n  classDef paused stroke-dasharray:5\n  \
                  classDef completed,dropped opacity:0.5\n";
    format!("flowchart TD\n{}{styles}", nodes.chain(edges).collect::<String>())
}

fn dot(nodes: &[Value], edges: &[Edge<'_>]) -> String {
    let nodes = nodes.iter().enumerate().map(|(at, node)| {
        let label = label(node).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let style = match text(node, "state") {
            "active" => "bold",
            "paused" => "dashed",
            "proposed" => "solid",
            _ => "dotted",
        };
        format!("  n{at} [label=\"{label}\", style={style}];\n")
    });
    let edges = edges.iter().map(|(from, relation, to)| match *relation {
        "decomposes_into" => format!("  n{from} -> n{to};\n"),
        other => format!("  n{from} -> n{to} [label=\"{}\", style=dashed];\n", other.replace('_', " ")),
    });
    format!("digraph goals {{\n  node [shape=box];\n{}}}\n", nodes.chain(edges).collect::<String>())
}
