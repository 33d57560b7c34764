//! `#[derive(Field)]`: an enum as one of a few strings.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Result};

use crate::options::Options;

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let variants = match &input.data {
        Data::Enum(data) if !data.variants.is_empty() => &data.variants,
        _ => {
            return Err(Error::new(
                name.span(),
                "this needs an enum with variants; for a struct, derive `Model`",
            ));
        }
    };
    let mut texts = Vec::new();
    for variant in variants {
        if !matches!(variant.fields, Fields::Unit) {
            return Err(Error::new(
                variant.fields.span(),
                "a variant stands for one string, so it cannot have fields",
            ));
        }
        let renamed = Options::parse(&variant.attrs, &["rename"])?.text("rename")?;
        let text = renamed.unwrap_or_else(|| snake_case(&variant.ident.unraw().to_string()));
        if texts.contains(&text) {
            return Err(Error::new(variant.span(), format!("the name {text:?} is used twice")));
        }
        texts.push(text);
    }
    let idents = Vec::from_iter(variants.iter().map(|variant| &variant.ident));
    let detail = format!(
        "It must be one of {}.",
        Vec::from_iter(texts.iter().map(|text| format!("{text:?}"))).join(", ")
    );
    Ok(quote! {
        #[automatically_derived]
        impl ::trueform_sdk::Field for #name {
            fn ty() -> ::trueform_sdk::Type {
                ::trueform_sdk::Type::one_of([#(#texts),*])
            }

            fn from_value(value: ::trueform_sdk::Value) -> ::trueform_sdk::Result<Self> {
                match <::std::string::String as ::trueform_sdk::Field>::from_value(value)?.as_str() {
                    #(#texts => ::core::result::Result::Ok(Self::#idents),)*
                    _ => ::core::result::Result::Err(::trueform_sdk::Diagnostic::error("Invalid value", #detail)),
                }
            }

            fn to_value(&self) -> ::trueform_sdk::Value {
                ::trueform_sdk::Value::from(match self { #(Self::#idents => #texts,)* })
            }
        }
    })
}

fn snake_case(name: &str) -> String {
    let mut text = String::new();
    let mut follows_small = false;
    for letter in name.chars() {
        if letter.is_uppercase() && follows_small {
            text.push('_');
        }
        follows_small = letter.is_lowercase() || letter.is_numeric();
        text.extend(letter.to_lowercase());
    }
    text
}
