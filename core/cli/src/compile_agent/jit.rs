#[derive(clap::Subcommand)]
pub enum Verb {}

pub fn main(verb: Verb) -> crate::Outcome {
    match verb {}
}
