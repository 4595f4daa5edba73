//! The allowlist for DOM preview ops: nothing that runs code, navigates or fetches.

use ccmsg_protocol::{LiveDomOp, LiveDomOpType as Type};

const ATTRIBUTES: &str = "alt class dir disabled hidden lang placeholder role tabindex title value";

/// Each stands for itself and its longhands: `margin` allows `margin-top`.
const PROPERTY_FAMILIES: &str = "accent-color align aspect-ratio background border bottom box-shadow box-sizing \
    color column-gap cursor display flex font gap grid height inset justify left letter-spacing line-height \
    list-style margin max-height max-width min-height min-width object-fit opacity order outline overflow \
    padding place position right rotate row-gap scale text top transform transition translate vertical-align \
    visibility white-space width word z-index";

/// None of these takes an address.
const FUNCTIONS: &str = "calc clamp color color-mix conic-gradient cubic-bezier fit-content hsl hsla hwb lab \
    lch light-dark linear-gradient max min minmax oklab oklch radial-gradient repeat rgb rgba rotate scale \
    scalex scaley translate translatex translatey var";

/// Their text is code, or is not shown.
const NO_TEXT: &str = "base embed iframe link meta noscript object script style template title";

/// Says what is wrong with an op on an element with this tag.
pub(crate) fn check(op: &LiveDomOp, tag: &str) -> Result<(), String> {
    let field = |name: &str, value: &Option<String>| {
        value.as_deref().map(str::to_ascii_lowercase).ok_or_else(|| format!("{} needs `{name}`", op.type_))
    };
    let value = if op.type_ == Type::RemoveAttr { String::new() } else { field("value", &op.value)? };
    match op.type_ {
        Type::SetText if lists(NO_TEXT, &tag.to_ascii_lowercase()) => {
            Err(format!("the text of a {tag} element cannot be set"))
        }
        Type::SetStyle => check_property(&field("prop", &op.prop)?).and_then(|()| check_style_value(&value)),
        Type::SetAttr | Type::RemoveAttr => check_attribute(&field("name", &op.name)?),
        Type::AddClass | Type::RemoveClass if value.is_empty() || value.contains(char::is_whitespace) => {
            Err("`value` must be one class name".into())
        }
        _ => Ok(()),
    }
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether `name` is `family`, or that with a dash and more words.
fn belongs(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        && name.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

fn check_attribute(name: &str) -> Result<(), String> {
    if lists(ATTRIBUTES, name) || belongs(name, "aria") {
        return Ok(());
    }
    Err(format!("the attribute `{name}` is not allowed; use aria-* or one of: {ATTRIBUTES}"))
}

fn check_property(name: &str) -> Result<(), String> {
    if PROPERTY_FAMILIES.split(' ').any(|family| belongs(name, family)) {
        return Ok(());
    }
    Err(format!(
        "the property `{name}` is not allowed; use one of these or its longhands: {PROPERTY_FAMILIES}"
    ))
}

fn check_style_value(value: &str) -> Result<(), String> {
    // Without escapes and comments, a function's name can only be spelled plainly.
    if value.contains("/*") || !value.chars().all(|c| c.is_alphanumeric() || " #%.,+-*/()'\"_".contains(c)) {
        return Err("a style's `value` may hold only words, numbers, quotes and arithmetic".into());
    }
    for (bracket, _) in value.match_indices('(') {
        let before = value[..bracket].trim_end();
        let name = &before[before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '-').len()..];
        if !matches!(name, "" | "-") && !lists(FUNCTIONS, name) {
            return Err(format!("the function `{name}` is not allowed; use one of: {FUNCTIONS}"));
        }
    }
    Ok(())
}
