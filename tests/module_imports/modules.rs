//! Reads what each module of a crate defines, imports and mentions. It goes by tokens, to see into macros too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. A module's own starts at the crate's root, which has none.
pub type Name = Vec<String>;
pub type Modules = BTreeMap<Name, Module>;

const DEFINING_WORDS: [&str; 8] = ["struct", "enum", "union", "trait", "type", "fn", "const", "static"];

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub defined: BTreeSet<String>,
    /// What a `use` has named, by its name here.
    pub imported: BTreeMap<String, Name>,
    pub globs: Vec<Name>,
    /// The paths in its code and in its private `use`s. A `pub use` only passes a name on.
    pub mentioned: BTreeSet<Name>,
}

/// Leaves out what is only for tests.
pub fn read(crate_root: &Path) -> Modules {
    let mut modules = Modules::new();
    add(&mut modules, Name::new(), crate_root, crate_root.parent().unwrap(), tokens_of(crate_root));
    modules
}

fn tokens_of(file: &Path) -> TokenStream {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    text.parse().unwrap()
}

/// `folder` holds the files of its children.
fn add(modules: &mut Modules, name: Name, file: &Path, folder: &Path, tokens: TokenStream) {
    let mut module = Module { file: file.to_owned(), ..Module::default() };
    let tokens = Vec::from_iter(tokens);
    for item in tokens.split_inclusive(|token| word(token) == ";" || word(token) == "{") {
        let is_test =
            |token: &TokenTree| word(token) == "[" && token.to_string().replace(' ', "") == "[cfg(test)]";
        if item.iter().any(is_test) {
            continue;
        }
        let words: Vec<String> = item.iter().map(word).collect();
        if let Some(at) = words.iter().position(|word| word == "mod") {
            let (child, folder) = ([&name[..], &words[at + 1..at + 2]].concat(), folder.join(&words[at + 1]));
            if let TokenTree::Group(body) = &item[at + 2] {
                add(modules, child, file, &folder, body.stream());
            } else {
                let named = item[..at].iter().find_map(|attribute| path_attribute(attribute, file));
                let usual = Some(folder.with_extension("rs")).filter(|file| file.exists());
                let file = named.or(usual).unwrap_or_else(|| folder.join("mod.rs"));
                add(modules, child, &file, &folder, tokens_of(&file));
            }
            continue;
        }
        let definitions = (0..words.len()).filter(|&at| is_defined(&words, at));
        module.defined.extend(definitions.map(|at| words[at].clone()));
        module.scan(item);
    }
    modules.insert(name, module);
}

/// `&'static Name` and `*const Name` define nothing.
fn is_defined(words: &[String], at: usize) -> bool {
    let before = |distance| at.checked_sub(distance).map_or("", |at| words[at].as_str());
    DEFINING_WORDS.contains(&before(1)) && !["'", "*"].contains(&before(2))
}

/// Of several for different processors, the first stands for all.
fn path_attribute(attribute: &TokenTree, file: &Path) -> Option<PathBuf> {
    let text = attribute.to_string().replace(' ', "");
    let text = Some(text).filter(|text| text.starts_with("[path=") || text.starts_with("[cfg_attr("))?;
    Some(file.with_file_name(text.split_once("path=\"")?.1.split_once('"')?.0))
}

/// A group stands as its opening bracket.
fn word(token: &TokenTree) -> String {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => "{".into(),
        TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => "[".into(),
        TokenTree::Group(_) => "(".into(),
        token => token.to_string(),
    }
}

impl Module {
    fn scan(&mut self, tokens: &[TokenTree]) {
        let words: Vec<String> = tokens.iter().map(word).collect();
        let is = |at: usize, expected: &str| words.get(at).is_some_and(|word| word == expected);
        let is_name = |at: usize| matches!(tokens.get(at), Some(TokenTree::Ident(_)));
        let mut at = 0;
        while at < tokens.len() {
            let first = at;
            if is(at, "use") && !is(at + 1, "<") {
                at = (at..tokens.len()).find(|&end| is(end, ";")).unwrap_or(tokens.len());
                let is_public = words[first.saturating_sub(2)..first].contains(&"pub".into());
                self.import(Name::new(), &tokens[first + 1..at], is_public);
            } else if let TokenTree::Group(group) = &tokens[at] {
                // That of `pub(super)` is no mention of the parent.
                if !is(at.wrapping_sub(1), "pub") {
                    self.scan(&Vec::from_iter(group.stream()));
                }
            } else if is_name(at) {
                while is(at + 1, ":") && is(at + 2, ":") && is_name(at + 3) {
                    at += 3;
                }
                let is_method = is(first.wrapping_sub(1), ".") && !is(first.wrapping_sub(2), ".");
                let may_be_variable = at == first && !words[at].starts_with(char::is_uppercase);
                if !is_method && !is_defined(&words, first) && (!may_be_variable || is(at + 1, "(")) {
                    self.mentioned.insert(words[first..=at].iter().step_by(3).cloned().collect());
                }
            }
            at += 1;
        }
    }

    fn import(&mut self, mut path: Name, tree: &[TokenTree], is_public: bool) {
        let mut alias = None;
        for (at, token) in tree.iter().enumerate() {
            match (token, word(token).as_str()) {
                (TokenTree::Group(list), _) => {
                    let list = Vec::from_iter(list.stream());
                    let branches = list.split(|token| word(token) == ",").filter(|branch| !branch.is_empty());
                    return branches.for_each(|branch| self.import(path.clone(), branch, is_public));
                }
                (_, "*") => return self.globs.push(path),
                (_, "as") => {
                    alias = tree.get(at + 1).map(word);
                    break;
                }
                (_, "self") if !path.is_empty() => {}
                (TokenTree::Ident(name), _) => path.push(name.to_string()),
                _ => {}
            }
        }
        if !is_public {
            self.mentioned.insert(path.clone());
        }
        self.imported.extend(alias.or(path.last().cloned()).map(|name| (name, path)));
    }
}
