//! Reads `#[tf(...)]` and doc comments.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprLit, Lit, Meta, Result, Token};

/// The options that need `= value`. `deprecated` may have one, and the rest cannot.
const WITH_VALUE: [&str; 6] = ["default", "max_items", "min_items", "normalize", "rename", "validate"];

pub struct Options {
    given: BTreeMap<String, (Span, Option<Expr>)>,
    description: String,
}

impl Options {
    pub fn parse(attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
        let mut given = BTreeMap::new();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("tf")) {
            attribute.parse_nested_meta(|meta| {
                let name = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
                if !allowed.contains(&name.as_str()) {
                    return Err(meta.error(format!("unknown option; here there are: {}", allowed.join(", "))));
                }
                let value = if meta.input.peek(Token![=]) { Some(meta.value()?.parse()?) } else { None };
                match (WITH_VALUE.contains(&name.as_str()), &value) {
                    (true, None) => return Err(meta.error(format!("write `{name} = ...`"))),
                    (false, Some(_)) if name != "deprecated" => {
                        return Err(meta.error(format!("`{name}` takes no value")));
                    }
                    _ => {}
                }
                given
                    .insert(name, (meta.path.span(), value))
                    .map_or(Ok(()), |_| Err(meta.error("this option is given twice")))
            })?;
        }
        Ok(Self { given, description: description(attributes) })
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.given.get(name)?.1.as_ref()
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.value(name)
            .map(|value| text(value).ok_or_else(|| Error::new(value.span(), "expected a string")))
            .transpose()
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let number = |value: &Expr| match value {
            Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse(),
            _ => Err(Error::new(value.span(), "expected a whole number")),
        };
        self.value(name).map(number).transpose()
    }

    /// An error at the first of `names` that is given.
    pub fn refuse(&self, names: &[&str], why: &str) -> Result<()> {
        let found = names.iter().find_map(|name| Some((name, self.given.get(*name)?.0)));
        found.map_or(Ok(()), |(name, span)| Err(Error::new(span, format!("`{name}` {why}"))))
    }

    /// The builder calls for the description and the deprecation.
    pub fn documentation(&self) -> Result<TokenStream> {
        let description =
            Some(&self.description).filter(|text| !text.is_empty()).map(|text| quote!(.description(#text)));
        let kind =
            self.has("plain").then(|| quote!(.description_kind(::trueform_sdk::DescriptionKind::Plain)));
        let message = self.text("deprecated")?.unwrap_or_default();
        let deprecated = self.has("deprecated").then(|| quote!(.deprecated(#message)));
        Ok(quote!(#description #kind #deprecated))
    }
}

pub fn text(value: &Expr) -> Option<String> {
    if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = value { Some(text.value()) } else { None }
}

fn description(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => text(&doc.value),
        _ => None,
    });
    let lines = Vec::from_iter(lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()));
    lines.join("\n").trim().into()
}
