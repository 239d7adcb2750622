//! Turns the parser's tree into statements.

use std::rc::Rc;

use tree_sitter::{Node, Tree};

use super::heredocs::Lifted;
use super::{Part, Quoting, Redirection, Statement, Token, Word, words};

/// What is nested deeper than this counts as unparsed.
const MAX_DEPTH: usize = 32;

pub fn read(tree: &Tree, lifted: &Lifted) -> Statement {
    let reader = Reader { lifted, depth: 0 };
    reader.statement(tree.root_node(), Vec::new())
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    lifted: &'a Lifted,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// The grammar hangs redirections on a whole list, though they belong to its last command. So
    /// they are handed down to that one.
    pub fn statement<'t>(self, node: Node<'t>, mut redirections: Vec<Node<'t>>) -> Statement {
        let Some(inner) = self.deeper() else {
            let end = redirections.last().unwrap_or(&node).end_byte();
            return Statement::Unparsed(self.code(node.start_byte(), end).to_owned());
        };

        match node.kind() {
            "redirected_statement" => {
                let Some(body) = node.child_by_field_name("body") else {
                    return inner.simple_commands(node, redirections);
                };
                redirections.splice(..0, children(node).into_iter().skip(1));
                inner.statement(body, redirections)
            }
            "list" | "negated_command" => {
                Statement::Sequence(inner.members(list_members(node), redirections))
            }
            "pipeline" => Statement::Pipeline(inner.members(named_children(node), redirections)),
            "command"
            | "declaration_command"
            | "unset_command"
            | "variable_assignment"
            | "variable_assignments"
            | "file_redirect" => inner.simple_commands(node, redirections),
            _ if redirections.is_empty() => inner.compound(node),
            _ => {
                let tokens = inner.lines_of_tokens(redirections).into_iter().flatten();
                Statement::Redirected(Box::new(inner.compound(node)), tokens.collect())
            }
        }
    }

    fn members<'t>(self, mut nodes: Vec<Node<'t>>, redirections: Vec<Node<'t>>) -> Vec<Statement> {
        let last = nodes.pop();
        let mut members: Vec<Statement> = nodes
            .into_iter()
            .map(|node| self.statement(node, Vec::new()))
            .collect();
        members.extend(last.map(|node| self.statement(node, redirections)));
        members
    }

    fn compound(self, node: Node) -> Statement {
        let text_of = |field| {
            node.child_by_field_name(field)
                .map_or("", |child| self.text(child))
        };
        let body = || match node.child_by_field_name("body") {
            Some(body) => self.statement(body, Vec::new()),
            None => Statement::Sequence(Vec::new()),
        };

        match node.kind() {
            "subshell" | "process_substitution" => {
                Statement::Subshell(Box::new(self.sequence(node)))
            }
            // The substitution stands outside any command, as in `[[ $(…) ]]`, but it still runs.
            "command_substitution" => {
                let part = words::substitution(self, node, Quoting::Quoted);
                let assignment = Part::Text("_=".to_owned(), Quoting::Bare);
                Statement::Simple(vec![Token::Word(vec![assignment, part])])
            }
            "for_statement" => Statement::For {
                variable: text_of("variable").to_owned(),
                values: node
                    .children_by_field_name("value", &mut node.walk())
                    .map(|value| words::read(self, value))
                    .collect(),
                body: Box::new(body()),
            },
            "function_definition" => Statement::Function {
                name: text_of("name").to_owned(),
                body: Rc::new(self.sequence(node)),
            },
            "heredoc_redirect" => Statement::Unparsed(self.text(node).to_owned()),
            _ => self.sequence(node),
        }
    }

    /// Reads the statements among a node's children. One that `&` follows runs in a subshell.
    pub fn sequence(self, node: Node) -> Statement {
        let mut statements = Vec::new();
        for child in children(node) {
            if child.kind() == "&" {
                let job = statements.pop();
                statements.extend(job.map(|job| Statement::Subshell(Box::new(job))));
            } else if child.child_count() > 0 {
                statements.push(self.statement(child, Vec::new()));
            }
        }
        Statement::Sequence(statements)
    }

    /// The grammar sometimes runs a command on into the next line, so a node may hold several.
    fn simple_commands<'t>(self, node: Node<'t>, mut redirections: Vec<Node<'t>>) -> Statement {
        let is_unlifted_heredoc = |node: &Node| node.kind() == "heredoc_redirect";
        if let Some(heredoc) = redirections.iter().copied().rfind(is_unlifted_heredoc) {
            let end = heredoc
                .end_byte()
                .max(redirections[redirections.len() - 1].end_byte());
            return Statement::Unparsed(self.code(node.start_byte(), end).to_owned());
        }

        redirections.insert(0, node);
        let lines = self.lines_of_tokens(redirections);
        Statement::Sequence(lines.into_iter().map(Statement::Simple).collect())
    }

    /// Reads words and redirections by what stands between them, since the grammar takes the words
    /// after a redirection for further targets, and splits some words.
    fn lines_of_tokens(self, nodes: Vec<Node>) -> Vec<Vec<Token>> {
        let mut lines = Vec::new();
        let mut tokens = Vec::new();
        let mut descriptor = "";
        let mut read_up_to = nodes.first().map_or(0, Node::start_byte);

        for piece in pieces(nodes) {
            let start = piece.start_byte();
            if start < read_up_to {
                continue;
            }
            let gap = self.code(read_up_to, start);
            if gap.replace("\\\n", "").contains('\n') {
                lines.push(std::mem::take(&mut tokens));
            }
            read_up_to = piece.end_byte();

            if let Some(heredoc) = self.lifted.heredocs.get(&start) {
                tokens.push(Token::Heredoc(words::heredoc(
                    &heredoc.body,
                    heredoc.quoting,
                )));
                read_up_to = heredoc.operator_end;
            } else if piece.kind() == "file_descriptor" {
                descriptor = self.text(piece);
            } else if is_redirection_operator(piece) {
                let rest = self.code(start, self.lifted.code.len());
                let redirection = Redirection::at_start_of(rest, std::mem::take(&mut descriptor));
                // An operator that closes a descriptor has no target.
                if !piece.kind().ends_with('-') {
                    tokens.push(Token::Redirection(redirection));
                }
            } else if piece.kind() != "comment" {
                add_word(&mut tokens, words::read(self, piece), gap.is_empty());
            }
        }
        lines.push(tokens);
        lines
    }

    pub fn deeper(self) -> Option<Self> {
        let depth = self.depth + 1;
        (depth <= MAX_DEPTH).then_some(Self { depth, ..self })
    }

    pub fn text(self, node: Node) -> &'a str {
        self.code(node.start_byte(), node.end_byte())
    }

    pub fn code(self, start: usize, end: usize) -> &'a str {
        let code = &self.lifted.code;
        code.get(start..end.min(code.len())).unwrap_or_default()
    }
}

fn add_word(tokens: &mut Vec<Token>, word: Word, continues_last: bool) {
    match tokens.last_mut() {
        Some(Token::Word(last)) if continues_last => last.extend(word),
        _ => tokens.push(Token::Word(word)),
    }
}

fn is_redirection_operator(node: Node) -> bool {
    !node.is_named() && node.kind().trim_start_matches('&').starts_with(['<', '>'])
}

/// Returns the operators and the parts of words that simple commands are made of, in order.
fn pieces(mut nodes: Vec<Node>) -> Vec<Node> {
    let mut pieces = Vec::new();
    nodes.reverse();
    while let Some(node) = nodes.pop() {
        match node.kind() {
            "command"
            | "command_name"
            | "declaration_command"
            | "unset_command"
            | "variable_assignment"
            | "variable_assignments"
            | "redirected_statement"
            | "file_redirect"
            | "concatenation" => nodes.extend(children(node).into_iter().rev()),
            _ => pieces.push(node),
        }
    }
    pieces
}

/// A chain of `&&` and `||` nests to the left, as deep as it is long.
fn list_members(mut list: Node) -> Vec<Node> {
    let mut members = Vec::new();
    loop {
        let mut nodes = named_children(list);
        let nested = nodes
            .first()
            .copied()
            .filter(|first| first.kind() == "list");
        nodes.reverse();
        members.extend(nodes);

        let Some(nested) = nested else { break };
        members.pop();
        list = nested;
    }
    members.reverse();
    members
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub fn named_children(node: Node) -> Vec<Node> {
    let mut nodes = children(node);
    nodes.retain(|child| child.is_named() && child.kind() != "comment");
    nodes
}
