//! The flags that say what is known of the function and the noise.

use clap::Args;
use optrec::{Class, Domain, Noise, Radius, Settings};

#[derive(Args)]
pub struct Known {
    /// What is known of the function: auto, thin-plate, or matern:nu=,length=,trend=
    ///
    /// A key that is left out is estimated. nu is 0.5, 1.5, 2.5 or inf; length is one number, or one for each input as
    /// in 0.3/0.5; trend is none, constant or linear.
    #[arg(long, value_name = "SPEC", default_value = "auto")]
    class: Class,
    /// A bound on the class's norm, which makes the bounds proofs; 2x is twice the least that fits. Needs --noise
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: Option<Radius>,
    /// The errors: auto, none, max:L (each), rms:L (their root mean square) or sd:L (Gaussian); L is a number or a column
    ///
    /// auto:COLUMN estimates the noise, in proportion to that column.
    #[arg(long, value_name = "SPEC", default_value = "auto")]
    noise: Noise,
    /// The box of interest [default: that of the data]
    #[arg(long, value_name = "LO:HI,...", allow_hyphen_values = true)]
    domain: Option<Domain>,
    /// The probability that bounds which are not guaranteed should hold with
    #[arg(long, value_name = "P", default_value_t = Settings::default().level)]
    level: f64,
    /// Seeds the choice of subsets
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
}

impl Known {
    pub fn settings(self) -> optrec::Result<Settings> {
        let Self { class, radius, noise, domain, level, seed } = self;
        let settings = Settings { class, radius, noise, domain, level, seed };
        settings.check().map(|()| settings)
    }
}
