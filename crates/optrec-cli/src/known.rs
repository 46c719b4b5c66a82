//! The flags that say what is known of the function and the noise.

use clap::Args;
use optrec::{Class, Domain, Family, Loss, Noise, Outliers, Radius, Settings, Shape, Space, Transform, ValueRange};

#[derive(Args)]
pub struct Known {
    /// What is known of the function: auto, matern, thin-plate, lipschitz, sobolev, besov, variation, near, set or hull, with keys as in matern:nu=1.5
    ///
    /// A key that is left out is estimated or chosen.
    ///   matern:nu=,length=,trend=   nu 0.5, 1.5, 2.5, 3.5 or inf; length 0.3, or 0.3/0.5 for each input; trend none, constant or linear
    ///   thin-plate                  least bending, in one to three inputs
    ///   lipschitz:exponent=1        limited slope, or a Hölder exponent below 1
    ///   lipschitz:slopes=3/0.002    a greatest slope for each input, in its own unit, with --radius 1
    ///   sobolev:order=,p=,norm=     derivatives of order 1 or 2 in L_p on the domain; norm semi or full
    ///   sobolev:order=,p=inf        a greatest derivative of order 1 to 4, in any number of inputs
    ///   besov:order=,p=,q=          smoothness of any order, by multilevel splines
    ///   variation                   a ReLU network of any width, by the sum of its outer weights
    ///   near:degree=, near:basis=   near a polynomial, or near the span of the functions in a file
    ///   set:file=, hull:file=       one of the functions in a file, or a weighted mean of them; no radius
    ///   mix+process:...             what the default chose, as show --json gives it
    /// Repeated, the function lies in one of the classes, each with its own radius=.
    #[arg(long, value_name = "SPEC", default_value = "auto", verbatim_doc_comment)]
    class: Vec<Class>,
    /// A bound on the class's norm, which makes the bounds proofs; 2x is twice the least that fits. Needs --noise
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: Option<Radius>,
    /// The errors: auto, none, max:L (each), rms:L (their root mean square) or sd:L (Gaussian); L is a number or a column
    ///
    /// auto:COLUMN estimates the noise, in proportion to that column.
    #[arg(long, value_name = "SPEC", default_value = "auto")]
    noise: Noise,
    /// The region of interest: a side for each input, or FILE.geojson for a polygon in the first two [default: the box of the data]
    #[arg(long, value_name = "LO:HI,...", allow_hyphen_values = true, value_parser = optrec_io::read_domain)]
    domain: Option<Domain>,
    /// The least and greatest value that the function can take; either may be empty, as in 0:
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    range: Option<ValueRange>,
    /// Inputs along which the function never falls
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    increasing: Vec<String>,
    /// Inputs along which it never rises
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    decreasing: Vec<String>,
    /// The function is convex
    #[arg(long)]
    convex: bool,
    /// The function is concave
    #[arg(long)]
    concave: bool,
    /// Where to seek the fit: kernel, envelope, triangles, class, linear:cells=, spline:degree=,cells=, wavelet:levels= or a network [default: chosen]
    ///
    /// The networks are relu:width=, sigmoid:width=, affine:generator=,width= and rbf:generator=,width=. A generator is
    /// gaussian, rational, logistic or bump; rbf also takes polynomial, with degree=.
    #[arg(long, value_name = "SPEC")]
    space: Option<Space>,
    /// What to minimise: penalty:mu=,alpha=1,beta=1 is misfit^alpha + mu × norm^beta [default: chosen]
    ///
    /// distance:tau=1 is tau × misfit + the distance from the class, which needs a radius or a class that takes none.
    ///
    /// least-squares:bound=,weights=,smoothness= trains a network with no penalty. The keys are optional: a bound on its
    /// values, a bound on its parameters, and the number of derivatives that sets its width.
    #[arg(long, value_name = "SPEC")]
    loss: Option<Loss>,
    /// Rows far from the others: keep fits every row and names them, auto leaves out gross errors, downweight leaves out more [default: keep]
    #[arg(long, value_name = "HOW")]
    outliers: Option<Outliers>,
    /// The scale to fit the target on: none, sqrt or log. The value stays the mean [default: chosen]
    #[arg(long, value_name = "SCALE")]
    transform: Option<Transform>,
    /// The law of the target: gaussian, poisson for counts, or binomial for yes or no and for successes in trials [default: binomial if it is 0 or 1]
    #[arg(long, value_name = "LAW")]
    family: Option<Family>,
    /// The probability that bounds which are not guaranteed should hold with
    #[arg(long, value_name = "P", default_value_t = Settings::default().level)]
    level: f64,
    /// Seeds every random choice
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
}

impl Known {
    pub fn settings(self) -> optrec::Result<Settings> {
        let Self {
            class,
            radius,
            noise,
            domain,
            range,
            increasing,
            decreasing,
            convex,
            concave,
            space,
            loss,
            outliers,
            transform,
            family,
            level,
            seed,
        } = self;
        let (class, shape) = (Class::union(class)?, Shape { range, increasing, decreasing, convex, concave });
        let settings =
            Settings { class, radius, noise, domain, shape, space, loss, outliers, transform, family, level, seed };
        settings.check().map(|()| settings)
    }
}
