//! `nfd compat`.

mod attach;
mod error;
mod nodes;
mod source;
mod validate_node;

use std::process::ExitCode;

use clap::{Arg, ArgAction};

use self::error::Error;

#[derive(clap::Subcommand)]
pub(crate) enum Compat {
    /// Check whether this machine can run an image
    #[command(mut_args = take_true_or_false)]
    #[command(after_help = "Examples:
  nfd compat validate-node --image registry.example.com/app:1.2
  nfd compat validate-node --spec compatibility.yaml --host-root node-1.tar.gz")]
    ValidateNode(validate_node::Options),
    /// Say which nodes of the cluster can run an image, and why the others cannot
    #[command(after_help = "Examples:
  nfd compat nodes --image registry.example.com/app:1.2 -l pool=training")]
    Nodes(nodes::Options),
    /// Validate a spec and attach it to an image
    #[command(after_help = "Examples:
  nfd compat attach --image registry.example.com/app:1.2 --spec compatibility.yaml")]
    Attach(attach::Options),
}

impl Compat {
    pub(crate) fn run(self) -> ExitCode {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        nfd_terminal::exit(runtime.map_err(Error::from).and_then(|runtime| {
            let outcome = runtime.block_on(async {
                match self {
                    Self::ValidateNode(options) => options.run().await,
                    Self::Nodes(options) => options.run().await,
                    Self::Attach(options) => options.run().await,
                }
            });
            // Dropping it would wait for a name look-up that has already timed out.
            runtime.shutdown_background();
            outcome
        }))
    }
}

/// Scripts written for upstream may spell a switch as `--plain-http=true`.
fn take_true_or_false(arg: Arg) -> Arg {
    match arg.get_action() {
        ArgAction::SetTrue => {
            arg.num_args(0..=1).require_equals(true).value_name("BOOL").hide_possible_values(true)
        }
        _ => arg,
    }
}
