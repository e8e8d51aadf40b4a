//! What a label means, whatever its spelling: "Pt. D.O.B." and `patient_date_of_birth` are one.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

/// A word, and then what else is written for it, without spaces. `ld` and `d0b` are how OCR reads some.
const SPELLINGS: &str = "dob dateofbirth birthdate birthday born d0b
    id # no num nr number identifier identification idnumber ld 1d
    patient pt patients
    member members
    phone tel telephone ph phonenumber phoneno phone# phonenum telno telephonenumber contactnumber contactphone
    fax faxnumber faxno fax#
    email emailaddress
    name fullname legalname
    firstname givenname forename fname
    lastname surname familyname lname
    zip zipcode postcode postalcode
    address addr streetaddress homeaddress mailingaddress
    mrn medicalrecordnumber medicalrecordno medicalrecord# mrn# mr#
    ssn socialsecuritynumber
    npi npinumber npi#
    dos dateofservice servicedate
    diagnosis dx
    reason reasonforreferral referralreason reasonforvisit reasonforconsult reasonforconsultation
    note notes
    comment comments
    account acct
    amount amt
    authorization auth authorisation
    appointment appt
    provider physician doctor dr clinician practitioner physicians providers doctors
    referring referrer referredby ref'g
    referredto referto referringto
    pcp primarycareprovider primarycarephysician
    subscriber insured policyholder subscribers insureds
    emergency emergencycontact
    kin nextofkin
    guarantor responsibleparty
    insurance insurer payer payor carrier insurancecompany insuranceprovider insurancecarrier
    facility clinic practice office hospital
    information info details demographics data";
const FILLERS: &str = "of for the s required optional print please mm dd yy yyyy";
/// These three name anyone but the patient. Professionals have no date of birth on a form.
const PROFESSIONALS: &str = "provider referring pcp ordering attending specialist surgeon nurse facility pharmacy \
    employer sender recipient vendor supplier attorney lab gp referredto";
const RELATIVES: &str = "spouse partner wife husband parent mother father guardian sibling brother sister child \
    son daughter dependent";
const OTHERS: &str = "subscriber guarantor emergency kin caregiver representative interpreter insurance";
/// What stands under these is not the value that is in use.
const SET_ASIDE: &str = "previous former old secondary tertiary terminated expired inactive";
/// How the lines begin that end a letter or a page.
const CLOSINGS: &str = "thank,many thanks,regards,kind regards,best regards,best wishes,warm regards,sincerely,yours,\
    cheers,signed,signature,electronically signed,confidential,this fax,this message,this document,this email,\
    this transmission,this facsimile,if you have,if received,please contact,please call,please fax,questions,\
    sent from,end of,printed on,generated ,page 1,page 2,page 3,page 4,page 5,page 6,page 7,page 8,page 9";
/// Anybody has these, so the label alone does not say whose they are.
const PERSONAL: &str = "name firstname lastname dob sex gender age id ssn npi";
const CONTACTS: &str = "phone fax email address street city state zip mobile cell";
const COMMON: &str = "patient member client customer mrn dos diagnosis reason note comment account amount \
    authorization appointment information date group policy plan claim code type priority urgency status signature \
    referral service visit contact home work primary secondary middle first last relationship allergies \
    medications history clinical medical language specialty department form request section total description \
    procedure icd cpt preferred requested previous race ethnicity marital occupation county country";

pub(crate) type Words = BTreeSet<String>;

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Label {
    /// Whom it names, other than the patient.
    pub owner: Words,
    pub is_patients: bool,
    /// What it asks for. A label that only names someone asks for their name.
    pub what: Words,
}

/// In lower case, each in its one spelling.
pub(crate) fn words(text: &str) -> Vec<String> {
    static SPELT: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let line = |line: &'static str| line.split_whitespace().zip(line.split_whitespace().take(1).cycle());
        SPELLINGS.lines().flat_map(line).collect()
    });
    let (mut spaced, mut before) = (String::new(), ' ');
    for c in text.chars() {
        if c == '#' || before == '#' || (before.is_lowercase() && c.is_uppercase()) {
            spaced.push(' ');
        }
        spaced.extend(if c.is_alphanumeric() || c == '#' { c } else { ' ' }.to_lowercase());
        before = c;
    }
    let all: Vec<_> = spaced.split_whitespace().collect();
    let (mut words, mut rest) = (Vec::new(), all.as_slice());
    while let Some(first) = rest.first() {
        let spelt = |count: usize| Some((*SPELT.get(rest[..count].concat().as_str())?, count));
        let (word, count) = (1..=rest.len().min(4)).rev().find_map(spelt).unwrap_or((*first, 1));
        words.extend((!is_in(FILLERS, word)).then(|| word.to_owned()));
        rest = &rest[count..];
    }
    words
}

impl Label {
    pub fn of(text: &str) -> Self {
        let mut words = words(text);
        // The number of a form's question.
        if words.len() > 1 && words[0].starts_with(|c: char| c.is_ascii_digit()) && words[0].len() < 4 {
            words.remove(0);
        }
        match words.concat().as_str() {
            "from" => words = vec!["sender".to_owned()],
            "to" | "attn" | "attention" => words = vec!["recipient".to_owned()],
            _ => {}
        }
        let mut label = Self::default();
        for word in words {
            if word == "patient" {
                label.is_patients = true;
            } else if [PROFESSIONALS, RELATIVES, OTHERS].iter().any(|list| is_in(list, &word)) {
                label.owner.insert(word);
            } else {
                label.what.insert(word);
            }
        }
        if label.owner.contains("referring") {
            label.owner.insert("provider".to_owned());
        }
        if label.what.is_empty() && (label.is_patients || !label.owner.is_empty()) {
            label.what.insert("name".to_owned());
        }
        label
    }

    pub fn asks(&self, word: &str) -> bool {
        self.what.contains(word)
    }

    pub fn asks_only(&self, word: &str) -> bool {
        self.what.len() == 1 && self.asks(word)
    }

    pub fn is_bare(&self) -> bool {
        self.owner.is_empty() && !self.is_patients
    }

    pub fn asks_a_contact(&self) -> bool {
        self.what.iter().any(|word| is_in(CONTACTS, word))
    }

    pub fn is_personal(&self) -> bool {
        self.asks_a_contact() || self.what.iter().all(|word| is_in(PERSONAL, word))
    }
}

pub(crate) fn is_a_professional(owner: &Words) -> bool {
    owner.iter().any(|word| is_in(PROFESSIONALS, word))
}

pub(crate) fn is_a_relative(owner: &Words) -> bool {
    owner.iter().any(|word| is_in(RELATIVES, word))
}

pub(crate) fn is_set_aside(heading: &str) -> bool {
    words(heading).iter().any(|word| is_in(SET_ASIDE, word))
}

pub(crate) fn is_a_closing(line: &str) -> bool {
    let lower = line.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    !line.starts_with(char::is_lowercase) && CLOSINGS.split(',').any(|start| lower.starts_with(start))
}

pub(crate) fn names_a_doctor(text: &str) -> bool {
    ["Dr ", "Dr.", "DR ", "DR."].iter().any(|title| text.starts_with(title))
}

/// The words that labels are made of: the common ones, and those of the parameters at hand.
pub(crate) struct Vocabulary(Words);

impl Vocabulary {
    pub fn with<'a>(labels: impl Iterator<Item = &'a str>) -> Self {
        let common = [PROFESSIONALS, RELATIVES, OTHERS, PERSONAL, CONTACTS, COMMON]
            .into_iter()
            .flat_map(str::split_whitespace);
        Self(labels.flat_map(words).chain(common.map(str::to_owned)).collect())
    }

    pub fn is_a_label(&self, text: &str) -> bool {
        let words = if text.len() > 60 { Vec::new() } else { words(text) };
        // "No" alone is an answer.
        let is_an_answer = text.trim().eq_ignore_ascii_case("no");
        !words.is_empty() && !is_an_answer && words.iter().all(|word| self.0.contains(word))
    }
}
