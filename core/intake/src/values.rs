//! What a parameter holds, and from a document's words to the form that the program types.

use crate::dates::{self, DateOrder, Unread};
use crate::labels::Label;
use oaf_engine::text::{has_digit, tidy};
use oaf_engine::value::boolean;
use oaf_engine::value::numbers::plain_number;
use oaf_engine::worklist::Kind;
use oaf_model::workflow::ParamKind;

pub(crate) const ISO: &str = "%Y-%m-%d";
/// Without spaces or signs.
const BLANKS: &str = "na tbd tba tbc unknown unk pending same self illegible unreadable redacted withheld declined \
    tofollow nonegiven noneprovided nonelisted notprovided notavailable notgiven notstated notlisted notspecified \
    notknown notrecorded notonfile blank missing";
/// Beside a name, these are no part of it.
const NO_NAMES: [&str; 9] = ["mr", "mrs", "ms", "miss", "mx", "male", "female", "dob", "aka"];
/// How a pointer to elsewhere begins, or the prompt of a form that was not filled.
const POINTERS: &str =
    "see attach,see above,see below,see page,same as,click or tap,click here,choose an item";
const PARTICLES: [&str; 14] =
    ["de", "del", "der", "den", "la", "le", "van", "von", "da", "di", "dos", "bin", "al", "y"];
const CREDENTIALS: [&str; 9] = ["MD", "DO", "NP", "PA", "RN", "PhD", "Jr", "Sr", "III"];

/// One parameter to look for.
#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub declared: ParamKind,
    pub kind: Kind,
    /// The recorded value, or empty.
    pub example: String,
    pub choices: Vec<String>,
    pub required: bool,
    /// Other labels that the user vouches for.
    pub aliases: Vec<String>,
    /// What the app calls the field.
    pub app_label: Option<String>,
    pub date_order: Option<DateOrder>,
    /// It names a file to upload, which no document may choose.
    pub is_a_file: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Date,
    Number,
    Choice,
    Phone,
    Email,
    Code,
    Name,
    Text,
}

impl Shape {
    /// Its own form shows where it ends.
    pub fn is_one_word(self) -> bool {
        !matches!(self, Self::Name | Self::Text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Converted {
    pub value: String,
    pub conversion: Option<String>,
}

impl Spec {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            declared: ParamKind::String,
            kind: Kind::Text,
            example: String::new(),
            choices: Vec::new(),
            required: true,
            aliases: Vec::new(),
            app_label: None,
            date_order: None,
            is_a_file: false,
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        let (label, example) = (Label::of(&self.name), self.example.as_str());
        let asks = |words: &[&str]| words.iter().any(|word| label.asks(word));
        let is_prose = asks(&["note", "comment", "reason", "memo", "description", "address"]);
        match self.kind {
            Kind::Date(_) => Shape::Date,
            Kind::Number(_) => Shape::Number,
            Kind::Boolean => Shape::Choice,
            _ if !self.choices.is_empty() => Shape::Choice,
            _ if asks(&["dob", "dos", "date"]) && example.is_empty() => Shape::Date,
            _ if asks(&["phone", "fax", "mobile"]) && !example.contains(char::is_alphabetic) => Shape::Phone,
            _ if asks(&["email"]) && (example.is_empty() || example.contains('@')) => Shape::Email,
            _ if has_digit(example) && !example.contains(' ') && !is_prose => Shape::Code,
            _ if asks(&["id", "mrn", "npi", "ssn", "zip"]) && (example.is_empty() || has_digit(example)) => {
                Shape::Code
            }
            _ if asks(&["name", "firstname", "lastname"]) && !has_digit(example) => Shape::Name,
            _ => Shape::Text,
        }
    }

    /// The part of what follows a label that is the value.
    pub(crate) fn cut<'a>(&self, text: &'a str) -> &'a str {
        match self.shape() {
            Shape::Date => dates::alone(text),
            Shape::Name | Shape::Text => text,
            Shape::Phone if text.ends_with(')') => [" (cell)", " (mobile)", " (home)"]
                .iter()
                .find_map(|it| text.strip_suffix(it))
                .unwrap_or(text),
            _ => text.strip_suffix(['.', ',']).unwrap_or(text),
        }
    }

    /// Checks what a person typed, or what a document says, against the parameter's type. The error has no subject.
    pub fn convert(&self, text: &str) -> Result<Converted, String> {
        let text = tidy(text);
        let as_is = |value: String| Ok(Converted { value, conversion: None });
        match self.kind {
            _ if text.is_empty() => Err("is empty".to_owned()),
            Kind::Date(format) => self.date(&text, format),
            Kind::Number(mark) => {
                let plain = text.strip_prefix("USD").or(text.strip_suffix("USD")).unwrap_or(&text);
                let is_in_dollars = text.contains(['$', '£']) || plain != text;
                let number = match (plain_number(plain, '.'), plain_number(plain, ',')) {
                    (Some(one), Some(other)) if one != other && !is_in_dollars => {
                        return Err(format!("may be {one} or {other}"));
                    }
                    (one, other) => {
                        one.or(other).filter(|_| !plain.contains(['e', 'E'])).ok_or("is not a number")?
                    }
                };
                let value = number.replace('.', &mark.to_string());
                Ok(Converted {
                    conversion: (value != text).then(|| "written as a plain number".to_owned()),
                    value,
                })
            }
            Kind::Boolean => as_is(flag(&text).ok_or("is not yes or no")?.to_string()),
            _ if self.choices.is_empty() => as_is(text),
            _ => {
                let chosen = self.choices.iter().find(|choice| choice.to_lowercase() == text.to_lowercase());
                as_is(chosen.cloned().ok_or_else(|| format!("is not one of {}", self.choices.join(", ")))?)
            }
        }
    }

    /// Where nothing shows how the program writes a date, a person must write it so.
    pub fn convert_typed(&self, text: &str) -> Result<Converted, String> {
        match self.kind {
            Kind::Date(None)
                if text.len() == self.example.len()
                    && text.get(..4).is_some_and(|it| it.contains(['/', '.', '-'])) =>
            {
                Ok(Converted { value: text.to_owned(), conversion: None })
            }
            _ => self.convert(text),
        }
    }

    fn read_date(&self, text: &str) -> Result<dates::Read, String> {
        dates::read(text, self.date_order).map_err(|why| match why {
            Unread::Other(why) => why.to_owned(),
            Unread::BothWays => format!(
                "is ambiguous, as it reads both ways; give --date-format {0}=MM/DD/YYYY or {0}=DD/MM/YYYY",
                self.name
            ),
        })
    }

    fn date(&self, text: &str, format: Option<&str>) -> Result<Converted, String> {
        let read = self.read_date(text)?;
        let unknown =
            || format!("cannot be written like the recorded {:?}, which reads both ways", self.example);
        let format = format.ok_or_else(unknown)?;
        let value = jiff::fmt::strtime::format(format, read.date).map_err(|_| unknown())?;
        let marks = [("%Y", "YYYY"), ("%y", "YY"), ("%m", "MM"), ("%d", "DD"), ("%b", "MMM"), ("%B", "MMMM")];
        let spelt =
            marks.iter().fold(format.to_owned(), |spelt, (mark, letters)| spelt.replace(mark, letters));
        let because = read.because.map(|because| format!(" ({because})")).unwrap_or_default();
        let conversion = format!("{} to {}{because}", read.form, if format == ISO { "ISO" } else { &spelt });
        Ok(Converted { conversion: (value != text || !because.is_empty()).then_some(conversion), value })
    }

    /// Why a document's words, though of the right type, are unlikely to be just this value.
    pub(crate) fn misfit(&self, text: &str) -> Option<String> {
        let (shape, lower) = (self.shape(), text.to_lowercase());
        let bare = lower.replace(|c: char| !c.is_alphanumeric(), "");
        let digits = text.chars().filter(char::is_ascii_digit).count();
        let words = |text: &str| text.split_whitespace().count();
        let why = match shape {
            _ if text.contains(|c: char| c == '\u{fffd}' || c.is_control() || is_unprintable(c)) => {
                "has a damaged letter"
            }
            Shape::Choice => return None,
            _ if self.kind == Kind::Disputed => "cannot be written to suit every program of the bundle",
            _ if bare.is_empty()
                || BLANKS.split(' ').any(|it| it == bare)
                || POINTERS.split(',').any(|it| lower.starts_with(it))
                || (text.starts_with(['[', '<', '{']) && text.ends_with([']', '>', '}']))
                || (shape == Shape::Phone && bare.chars().all(|digit| bare.starts_with(digit))) =>
            {
                "is no value"
            }
            Shape::Date => match self.read_date(text) {
                Ok(read)
                    if Label::of(&self.name).asks("dob") && read.date > jiff::ZonedDateTime::now().date() =>
                {
                    "is in the future"
                }
                read => return read.err(),
            },
            Shape::Code | Shape::Text
                if matches!(dates::read(text, self.date_order), Err(Unread::BothWays))
                    && text.contains('/') =>
            {
                return self.read_date(text).err();
            }
            Shape::Phone
                if !(7..=15).contains(&digits)
                    || !text.chars().all(|c| c.is_ascii_digit() || "+-.() ".contains(c)) =>
            {
                "is not one phone number"
            }
            Shape::Email if text.matches('@').count() != 1 || text.contains([' ', '<', ',']) => {
                "is not one mail address"
            }
            Shape::Code if digits == 0 || words(text) > words(&self.example).max(1) || !text.is_ascii() => {
                "is not one identifier"
            }
            Shape::Code if text.contains(|c: char| ",/?*()".contains(c) && !self.example.contains(c)) => {
                "is not one identifier"
            }
            Shape::Code if matches!(self.kind, Kind::Digits(_)) && text.contains(char::is_alphabetic) => {
                "has letters, and the recorded value has none"
            }
            Shape::Code if ["xxxx", "xxx-", "###"].iter().any(|mask| lower.contains(mask)) => {
                "is partly hidden"
            }
            Shape::Code if self.has_letters_for_digits(text) => {
                "has O, I or l where the recorded value has a digit"
            }
            Shape::Name => return self.misnamed(text).map(str::to_owned),
            Shape::Text if text.contains(['☐', '☑', '☒', '□', '■', '○', '●']) || lower.contains("[ ]") => {
                "is a row of boxes to tick"
            }
            Shape::Text if text.contains(": ") && !self.example.contains(": ") => {
                "may run into another label"
            }
            _ => return None,
        };
        Some(why.to_owned())
    }

    /// As when someone else's OCR wrote the document.
    fn has_letters_for_digits(&self, text: &str) -> bool {
        let mend =
            |(c, like): (char, char)| if like.is_ascii_digit() && "OoIl".contains(c) { like } else { c };
        let mended: String = text.chars().zip(self.example.chars()).map(mend).collect();
        mended.len() == text.len() && mended != text && pattern(&mended) == pattern(&self.example)
    }

    fn misnamed(&self, text: &str) -> Option<&'static str> {
        let has_more = |name: &str| {
            name.split([' ', '.', ',']).any(|word| NO_NAMES.contains(&word.to_lowercase().as_str()))
        };
        let is_turned = |name: &str| {
            name.split_once(',')
                .is_some_and(|(_, rest)| !CREDENTIALS.contains(&rest.replace(['.', ' '], "").as_str()))
        };
        let is_small = |word: &str| word.chars().all(char::is_lowercase) && !PARTICLES.contains(&word);
        let is_a_persons = Label::of(&self.name)
            .owner
            .iter()
            .all(|owner| !["insurance", "facility", "pharmacy", "employer"].contains(&owner.as_str()));
        if !is_a_persons {
            text.contains(": ").then_some("may run into another label")
        } else if !text.chars().all(|c| c.is_alphabetic() || " .,'’-".contains(c))
            || text.split_whitespace().count() > 6
            || text.contains(" - ")
            || (has_more(text) && !has_more(&self.example))
            || (text.split(' ').any(|word| !word.is_empty() && is_small(word))
                && text.contains(char::is_uppercase))
        {
            Some("is not just one name")
        } else {
            (!self.example.is_empty() && is_turned(text) != is_turned(&self.example))
                .then_some("has its names in another order than the recorded value")
        }
    }
}

/// `AA-9999` for `KB-2041`.
pub(crate) fn pattern(text: &str) -> String {
    let class = |c: char| match c {
        '0'..='9' => '9',
        'A'..='Z' => 'A',
        'a'..='z' => 'a',
        other => other,
    };
    text.chars().map(class).collect()
}

/// A font's own sign, or a mark that changes the order in which text is shown.
fn is_unprintable(c: char) -> bool {
    matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "y" | "x" | "checked" => Some(true),
        "n" | "unchecked" => Some(false),
        other => boolean(other),
    }
}
