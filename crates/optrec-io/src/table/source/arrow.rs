//! Durations in Parquet, which has no type for them: pandas, Polars and Arrow store whole ticks, and name their unit in
//! an Arrow schema among the file's metadata.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use polars_arrow_format::ipc::planus::{self, Builder, ReadAsRoot};
use polars_arrow_format::ipc::{self, FieldRef, MessageHeaderRef, MessageRef, TimeUnit, Type, TypeRef};

use super::Stored;

/// The key of that schema.
pub const KEY: &str = "ARROW:schema";
/// What a message starts with, before its length.
const MARKER: [u8; 4] = [0xff; 4];
/// The nanoseconds in each unit.
const TICKS: [(TimeUnit, i32); 4] = [
    (TimeUnit::Second, 1_000_000_000),
    (TimeUnit::Millisecond, 1_000_000),
    (TimeUnit::Microsecond, 1000),
    (TimeUnit::Nanosecond, 1),
];

/// The nanoseconds in a tick of the column at this path, if it holds durations.
pub fn tick(schema: &[u8], path: &[String]) -> planus::Result<Option<i32>> {
    let message = MessageRef::read_as_root(schema)?;
    let Some(MessageHeaderRef::Schema(schema)) = message.header()? else { return Ok(None) };
    let (mut fields, mut kind) = (schema.fields()?, None);
    for name in path {
        let has_name = |field: &planus::Result<FieldRef>| {
            field.as_ref().ok().is_none_or(|field| field.name().is_ok_and(|own| own == Some(name)))
        };
        let Some(field) = fields.into_iter().flatten().find(has_name).transpose()? else { return Ok(None) };
        (fields, kind) = (field.children()?, field.type_()?);
    }
    let Some(TypeRef::Duration(duration)) = kind else { return Ok(None) };
    let unit = duration.unit()?;
    Ok(TICKS.into_iter().find(|&(own, _)| own == unit).map(|(_, tick)| tick))
}

/// The message in the text of the metadata.
pub fn decoded(text: &str) -> Result<Vec<u8>, base64::DecodeError> {
    let bytes = STANDARD.decode(text)?;
    Ok(bytes.strip_prefix(&MARKER).unwrap_or(&bytes).get(4..).unwrap_or_default().into())
}

/// That text for columns with these names and types.
pub fn encoded<'a>(columns: impl Iterator<Item = (&'a String, Stored)>) -> String {
    let field = |(name, stored): (&String, Stored)| ipc::Field {
        name: Some(name.clone()),
        nullable: true,
        type_: Some(type_of(stored)),
        children: Some(Vec::new()),
        ..Default::default()
    };
    let schema = ipc::Schema { fields: Some(columns.map(field).collect()), ..Default::default() };
    let header = Some(ipc::MessageHeader::Schema(schema.into()));
    let message = ipc::Message { version: ipc::MetadataVersion::V5, header, ..Default::default() };
    let mut bytes = Builder::new().finish(&message, None).to_vec();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    STANDARD.encode([&MARKER[..], &(bytes.len() as u32).to_le_bytes(), &bytes].concat())
}

fn type_of(stored: Stored) -> Type {
    match stored {
        Stored::Text => Type::Utf8(Box::default()),
        Stored::Float => Type::FloatingPoint(ipc::FloatingPoint { precision: ipc::Precision::Double }.into()),
        Stored::Integer => Type::Int(ipc::Int { bit_width: 64, is_signed: true }.into()),
        Stored::Boolean => Type::Bool(Box::default()),
        Stored::Date => Type::Date(ipc::Date { unit: ipc::DateUnit::Day }.into()),
        Stored::Moment { is_utc } => Type::Timestamp(
            ipc::Timestamp { unit: TimeUnit::Microsecond, timezone: is_utc.then(|| "UTC".into()) }.into(),
        ),
        Stored::Duration { tick } => {
            let (unit, _) = TICKS.into_iter().find(|&(_, own)| own == tick).unwrap_or(TICKS[3]);
            Type::Duration(ipc::Duration { unit }.into())
        }
        Stored::Decimal { precision, scale } => Type::Decimal(ipc::Decimal { precision, scale, bit_width: 128 }.into()),
    }
}
