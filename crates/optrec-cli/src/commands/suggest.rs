//! `optrec suggest`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use optrec::{Amount, Constraint, Domain, Request, Search, Selection, Sites, Suggestion, Survey};
use optrec_io::{Format, Held, Table};

use crate::files::{self, InFile, TableFlags};
use crate::print;
use crate::problem::{rejoin_names, two_names};
use crate::progress::Line;

const EXAMPLES: &str = "\
Examples:
  optrec suggest --domain 0:1,20:80 --inputs dose,heat -n 20    A first design, with no model
  optrec suggest f.optrec -n 5                                  The five sites to measure next
  optrec suggest f.optrec -n 5 --pending running.csv            The same, away from runs that are under way
  optrec suggest f.optrec -n 3 --candidates wells.csv           The best three of these rows
  optrec suggest f.optrec --until 0.1                           Enough for a half-width of 0.1, if it has a radius
  optrec suggest f.optrec -n 5 --mask area.geojson              Five sites within the study area
  optrec suggest f.optrec -n 4 --minimize --subject-to 'g<=0'   Four runs that seek the least value where g holds
  optrec suggest f.optrec -n 4 --threshold 0                    Four runs that settle where it lies above 0";

/// Say where to measure next, and what that will do to the bounds
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group(ArgGroup::new("amount").required(true)))]
#[command(group(ArgGroup::new("ground").required(true).multiple(true).args(["model", "domain", "candidates"])))]
pub struct Suggest {
    /// A model that `optrec fit` wrote; without one, the sites are a first design
    model: Option<PathBuf>,
    /// How many sites
    #[arg(short = 'n', long, value_name = "K", group = "amount")]
    number: Option<usize>,
    /// As many sites as bring the largest half-width down to this, whatever they show. The model needs a radius
    #[arg(long, value_name = "E", group = "amount", allow_negative_numbers = true)]
    until: Option<f64>,
    /// Choose among the rows of this table, and keep their other columns
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// Keep away from these sites, which are under way or have failed. No promise counts on them
    #[arg(long, value_name = "FILE")]
    pending: Option<PathBuf>,
    /// Give up every place that is nearer to one of these sites than to a measured one
    #[arg(long, value_name = "FILE")]
    failed: Option<PathBuf>,
    /// The box, or the polygon of FILE.geojson, in which the error matters [default: the model's]
    #[arg(long, value_name = "LO:HI,...", allow_hyphen_values = true, value_parser = optrec_io::read_domain)]
    domain: Option<Domain>,
    /// Keep to the convex hull of the sites, or to the polygons of a GeoJSON file
    #[arg(long, value_name = "hull|FILE", requires = "model", conflicts_with = "domain")]
    mask: Option<PathBuf>,
    /// Where to write the sites, as .csv, .tsv or .parquet; - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Which target, if the model has several
    #[arg(long, value_name = "COLUMN", requires = "model")]
    target: Option<String>,
    /// Seeds the sample of the domain that sites are chosen from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    first: First,
    #[command(flatten)]
    table: TableFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Another goal than narrow bounds")]
#[command(group(ArgGroup::new("aim").args(["minimize", "maximize", "threshold"]).requires("model").conflicts_with("until")))]
#[command(group(ArgGroup::new("optimum").args(["minimize", "maximize"])))]
struct Goal {
    /// Seek the least value. Rows that had no target count as runs that failed
    #[arg(long)]
    minimize: bool,
    /// Seek the greatest value
    #[arg(long)]
    maximize: bool,
    /// A bound on another target, as in g<=0. Repeatable
    #[arg(long, value_name = "BOUND", requires = "optimum")]
    subject_to: Vec<Constraint>,
    /// Inputs that take whole numbers only
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "optimum")]
    whole: Vec<String>,
    /// The runs that are left, with these, so that the last stay near the best
    #[arg(long, value_name = "N", requires = "optimum")]
    runs_left: Option<usize>,
    /// Settle where the function lies above this. Any candidates are also the sites that matter
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    threshold: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "A first design")]
struct First {
    /// Names for the sides of the domain, or the columns of the candidates to spread over [default: x1,x2,... or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "model")]
    inputs: Option<Vec<String>>,
    /// Columns of the candidates whose cells are labels, even if they look like numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "model")]
    categories: Vec<String>,
    /// The inputs that are degrees of longitude and latitude on the globe
    #[arg(long, value_name = "LON,LAT", value_parser = two_names, conflicts_with = "model")]
    lonlat: Option<[String; 2]>,
}

/// The candidates, and the sites pending and failed.
type Lists = [Option<Sites>; 3];

impl Suggest {
    pub fn run(self) -> Result<()> {
        let inputs =
            Vec::from_iter(self.paths().into_iter().chain([self.model.as_deref(), self.mask.as_deref()]).flatten());
        if inputs.iter().filter(|&&path| path == Path::new("-")).count() > 1 {
            return Err(files::wrong_usage("only one table can come from standard input".into()));
        }
        let (format, output) = (Format::of(&self.output)?, files::results_output(&self.output, &inputs)?);
        let (suggestion, candidates) = match &self.model {
            Some(path) => self.for_model(path)?,
            None => self.first_design()?,
        };
        let (table, rows) = match candidates.zip(suggestion.rows.clone()) {
            Some(picked) => picked,
            None => (Held::new(Table::of_frame(suggestion.cells.clone())?)?, (0..suggestion.sites.len()).collect()),
        };
        table.write(&rows, output, format).in_file(&self.output)?.commit().in_file(&self.output)?;
        print::remark(suggestion);
        Ok(())
    }

    fn paths(&self) -> [Option<&Path>; 3] {
        [&self.candidates, &self.pending, &self.failed].map(Option::as_deref)
    }

    fn request<'a>(&'a self, lists: &'a Lists) -> Request<'a> {
        let [candidates, pending, failed] = lists.each_ref().map(Option::as_ref);
        let amount = self.until.map_or(Amount::Sites(self.number.unwrap_or(0)), Amount::Until);
        Request { amount, candidates, pending, failed, domain: self.domain.as_ref(), seed: self.seed }
    }

    /// Reads each table that was named, and keeps that of the candidates.
    fn read(&self, mut read: impl FnMut(Table) -> optrec_io::Result<(Held, Sites)>) -> Result<(Lists, Option<Held>)> {
        let (mut lists, mut candidates) = (Lists::default(), None);
        for (place, path) in self.paths().into_iter().enumerate() {
            let Some(path) = path else { continue };
            let (mut held, sites) = read(files::table(path, self.table.clone())?).in_file(path)?;
            files::remark_on(held.table(), path);
            lists[place] = Some(sites);
            if place == 0 {
                candidates = Some(held);
            }
        }
        Ok((lists, candidates))
    }

    fn for_model(&self, path: &Path) -> Result<(Suggestion, Option<Held>)> {
        let models = files::models(path)?;
        let Goal { minimize, maximize: is_maximum, ref subject_to, ref whole, runs_left, threshold } = self.goal;
        let search =
            (minimize || is_maximum).then_some(Search { is_maximum, constraints: subject_to, whole, runs_left });
        let model = models.objective(self.target.as_deref(), subject_to).in_file(path)?;
        let (lists, candidates) = self.read(|table| Held::with_sites(table, model))?;
        let mask = self
            .mask
            .as_ref()
            .map(|path| anyhow::Ok(optrec_io::read_mask(path).in_file(path)?.domain(model)?))
            .transpose()?;
        let request = Request { domain: mask.as_ref().or(self.domain.as_ref()), ..self.request(&lists) };
        let suggestion = Line::new().watch(|monitor| match (search, threshold) {
            (Some(search), _) => models.seek(self.target.as_deref(), &request, search, monitor),
            (None, Some(threshold)) => model.settle(threshold, &request, monitor),
            (None, None) => model.suggest(request, monitor),
        });
        Ok((suggestion?, candidates))
    }

    fn first_design(&self) -> Result<(Suggestion, Option<Held>)> {
        let First { inputs, categories, lonlat } = &self.first;
        let (inputs, categories, lonlat) = (inputs.clone(), categories.clone(), lonlat.clone());
        let mut selection = Selection { inputs, categories, lonlat, ..Selection::default() };
        let domain = self.domain.as_ref().filter(|_| self.candidates.is_none());
        let mut survey = domain.map(|domain| Survey::of_domain(domain, &selection)).transpose()?;
        let (lists, candidates) = self.read(|table| {
            rejoin_names(&mut selection, &table);
            let held = Held::new(table)?;
            let frame = held.frame()?;
            let found = survey.take().map_or_else(|| Survey::of_table(&frame, &selection), Ok)?;
            Ok((held, survey.insert(found).read(&frame)?))
        })?;
        let survey =
            survey.ok_or_else(|| files::wrong_usage("a first design needs --domain or --candidates".into()))?;
        if candidates.is_some() && selection.inputs.is_none() {
            let columns = optrec::text::quoted(&survey.schema().columns());
            print::remark(format_args!("the design is spread over the columns {columns}: choose others with --inputs"));
        }
        Ok((Line::new().watch(|monitor| survey.suggest(&self.request(&lists), monitor))?, candidates))
    }
}
