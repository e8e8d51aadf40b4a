//! `seal` and `unseal`.

use crate::{DONE, Outcome};
use openadapt_flow::encryption;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Encrypt a copy of a bundle, a recording or a run folder with $OPENADAPT_BUNDLE_KEY
    Seal(Args),
    /// Write a plain copy of a sealed folder, or of one of its files
    Unseal(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// What to copy. It is left as it is
    source: PathBuf,
    /// The copy to make
    #[arg(short, long)]
    out: PathBuf,
}

pub fn main(verb: Verb) -> Outcome {
    match verb {
        Verb::Seal(Args { source, out }) => {
            let copied = encryption::seal(&source, &out)?;
            say!("Sealed {}: {}", copied.kind, out.display());
            copied.content_digest.iter().for_each(|digest| say!("Content digest: sha256:{digest}"));
            copied.set_digest.iter().for_each(|digest| say!("Sealed file set: sha256:{digest}"));
            if !encryption::is_sealed(&source) {
                say!("{} is still unencrypted. Remove it once the key is kept safe.", source.display());
            }
        }
        Verb::Unseal(Args { source, out }) => {
            let copied = encryption::unseal(source, &out)?;
            say!(
                "Unsealed {}: {} (it may hold record values, so keep it private)",
                copied.kind,
                out.display()
            );
        }
    }
    Ok(DONE)
}
