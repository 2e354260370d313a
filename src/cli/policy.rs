//! `policy check` and `policy test`, which need no daemon.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::terminal::printable;
use crate::api::cases::CasesFile;
use crate::mind::values::policy::{Policy, Source};
use crate::policy_files::{self, CASES};
use crate::settings::Settings;
use crate::time::Timestamp;

#[derive(Args)]
pub struct Check {
    /// The policy's folder, or a file in it [default: --policy, or else the built-in policy]
    path: Option<PathBuf>,
}

#[derive(Args)]
pub struct Test {
    /// A file of cases, or a policy's folder with cases.yaml in it [default: --policy, or else the built-in cases]
    path: Option<PathBuf>,
}

/// The folder that `path` is, or that it is in.
fn folder(path: &Path) -> &Path {
    let parent =
        path.parent().map(|parent| if parent.as_os_str().is_empty() { Path::new(".") } else { parent });
    parent.filter(|_| path.is_file()).unwrap_or(path)
}

pub fn summary(policy: &Policy) -> String {
    let (rails, defaults, areas) = (policy.rails.len(), policy.defaults.len(), policy.lexicon.areas.len());
    format!("{rails} rails, {defaults} defaults and {areas} life areas")
}

impl Check {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let dir = self.path.as_deref().map(folder).or(settings.policy.dir.as_deref().map(Path::new));
        if let Some(dir) = dir {
            ensure!(!policy_files::read_folder(dir)?.is_empty(), "{} has no file of a policy", dir.display());
        }
        println!("The policy is sound: {}.", summary(&policy_files::load(dir)?));
        Ok(())
    }
}

impl Test {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        let file = self.path.as_deref().filter(|path| !path.is_dir());
        // Cases are about the policy that they lie in, unless another is named.
        let has_policy = |dir: &&Path| {
            policy_files::read_folder(dir).is_ok_and(|it| it.iter().any(|(stem, _)| stem != CASES))
        };
        let beside = file.map(folder).filter(has_policy).filter(|_| settings.policy.dir.is_none());
        if let Some(dir) = self.path.as_deref().filter(|path| path.is_dir()).or(beside) {
            settings.policy.dir = Some(dir.to_string_lossy().into());
        }
        let source = match (file, &settings.policy.dir) {
            (Some(file), _) => policy_files::read(file)?,
            (None, Some(dir)) => {
                let found =
                    policy_files::read_folder(Path::new(dir))?.into_iter().find(|(stem, _)| stem == CASES);
                found.ok_or_else(|| anyhow!("{dir} has no cases.yaml: name a file of cases"))?.1
            }
            (None, None) => Source {
                name: "the built-in cases.yaml".into(),
                text: include_str!("../../config/policy/cases.yaml").into(),
            },
        };
        let (rules, CasesFile { cases }) =
            (settings.rules()?, source.parse().map_err(|error| anyhow!(error))?);
        ensure!(!cases.is_empty(), "{} has no cases", source.name);
        let mut failed = 0;
        for case in &cases {
            if let Err(problem) = case.run(&rules, Timestamp::now()) {
                let line = source.line_of(&case.name, "");
                println!("{}", printable(&format!("{}:{line}: {}: {problem}", source.name, case.name)));
                failed += 1;
            }
        }
        ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
        println!("All {} cases pass.", cases.len());
        Ok(())
    }
}
