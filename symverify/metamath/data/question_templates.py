"""English templates that convert a simple statement about a quantity to a question, and a question to a statement."""

import re
from typing import NamedTuple

_IRREGULAR_VERBS = (
    "have:had buy:bought sell:sold make:made find:found give:gave eat:ate grow:grew spend:spent pay:paid get:got "
    "take:took lose:lost read:read put:put cut:cut run:ran win:won catch:caught drink:drank bring:brought go:went "
    "see:saw keep:kept leave:left drive:drove throw:threw send:sent write:wrote hold:held cost:cost do:did swim:swam "
    "ride:rode build:built draw:drew break:broke sleep:slept feed:fed lay:laid plan:planned"
)
_REGULAR_VERBS = (
    "pick bake need want use earn save collect serve plant score play walk receive add start end remove order "
    "place paint wash invite delete upload download harvest gather store share complete solve finish fill own "
    "work travel weigh produce contain count watch cook prepare purchase practice jump raise owe charge donate "
    "consume require cover pack clean miss gain recycle borrow stack attend visit deliver create burn type hike"
)
_PAST_TENSE = dict(pair.split(":") for pair in _IRREGULAR_VERBS.split()) | {
    verb: verb.removesuffix("e") + "ed" for verb in _REGULAR_VERBS.split()
}
_THIRD_PERSON_PRESENT = {verb: verb + "e" * verb.endswith(("sh", "o", "ch", "ss")) + "s" for verb in _PAST_TENSE} | {
    "have": "has"
}
_AUXILIARY_AND_BASE_FORM = {
    **{verb: ("do", verb) for verb in _PAST_TENSE},
    **{f"{modal} {verb}": (modal, verb) for modal in ("will", "can", "would") for verb in _PAST_TENSE},
    **{form: ("does", verb) for verb, form in _THIRD_PERSON_PRESENT.items()},
    **{form: ("did", verb) for verb, form in _PAST_TENSE.items()},
}
_COMMON_INITIAL_WORDS = (
    "The There A An He She They His Her Their It Its You We How What Each Every Then Now When In On At During After "
    "Before For Only Some Last Later This That Today Yesterday Next While Of Out All One Two Three But And Another"
)

INTEGER_PATTERN = r"(?<![\d.,/])\d+(?![.,/]?\d|[%:\w-])"
_FUNCTION_WORD = (
    r"(?:more|fewer|less|of|in|to|and|were|are|for|on|at|from|with|the|his|her|its|this|per|each|as|times)\b"
)
_PLURAL_NOUN = r"(?:[a-z]{2,}[^\Wsui]s|people|children|fish|feet|men|women|sheep)"
_NOUN_PHRASE = rf"(?:(?!{_FUNCTION_WORD})[a-z]+ )??(?P<noun>(?!{_FUNCTION_WORD}){_PLURAL_NOUN})\b"
COUNTED_NOUN = re.compile(rf"(?<!\$)(?P<number>{INTEGER_PATTERN}) (?P<things>{_NOUN_PHRASE})")
_SUBJECT = (
    r"(?:(?:[Tt]he|An?|[Hh]is|[Hh]er|[Ee]ach|[A-Z][a-z]+'s) (?:[a-z]+ )??(?!s?he |they )[a-z]+"
    r"|(?:Mrs?\. )?[A-Z][a-z]+(?: and [A-Z][a-z]+)?|s?he|they|it|you|we|I)"
)
_CLAUSE_BEFORE_NUMBER = re.compile(
    r"(?:(?:So|Thus|Therefore|Then|That means|This means|Later|If),? (?:that )?)?"
    r"(?:(?P<when>(?:On|In|At|During|After|Last|For) [a-zA-Z' ]{3,25}?|Yesterday|Today),? )??"
    rf"(?:[Tt]here (?P<be>are|were)|(?P<subject>{_SUBJECT}) "
    rf"(?:also |then |already |only )?(?P<verb>{'|'.join(_AUXILIARY_AND_BASE_FORM)}))"
    r"(?: a total of| another)? (?:\d+ [a-z]+(?: [a-z]+)?(?:,| and|, and) )*(?P<money>\$)?"
)
_CLAUSE_AFTER_NUMBER = re.compile(
    rf"(?: (?:more )?(?P<things>{_NOUN_PHRASE}(?: of (?!{_FUNCTION_WORD})(?:[a-z]+ed )?[a-z]+)?))?"
    r"(?P<rest>(?: (?!and\b|but\b|because\b|while\b|so\b|if\b)[a-zA-Z']+){0,8})(?:[,.]|$| (?:and|but|because|while)\b)"
)
_ACTIVE_QUESTION = re.compile(
    rf"[Hh]ow (?:many (?P<things>[a-z ]+?)|much(?: money)?) (?P<auxiliary>does|did|do|will|would|can) "
    rf"(?P<subject>{_SUBJECT}) (?:still |now )?(?P<base>{'|'.join(_PAST_TENSE)})\b(?P<rest>[^\d,]*)\?"
)
_PASSIVE_QUESTION = re.compile(r"[Hh]ow many ([a-z ]+?) (are|were|will be)( there)?\b([^\d,]*)\?")


class QuantityStatement(NamedTuple):
    """A parsed statement about one quantity. `subject` is "there" in "there are 5 hens"."""

    number: str
    noun_phrase: str
    """The counted noun phrase; empty for an amount of money."""
    subject: str
    verb: str
    complement: str

    @property
    def base_verb(self) -> str:
        """The base form of `verb`, such as "buy" for "bought"."""
        return "be" if self.subject == "there" else _AUXILIARY_AND_BASE_FORM[self.verb][1]

    @property
    def inverted_clause(self) -> str:
        """The clause with subject-auxiliary inversion, such as "did Ann buy"."""
        if self.subject == "there":
            return f"{self.verb} there"
        return f"{_AUXILIARY_AND_BASE_FORM[self.verb][0]} {self.subject} {self.base_verb}"

    @property
    def question(self) -> str:
        """The "How many" or "How much" question whose answer is `number`."""
        quantifier_phrase = (
            f"many {self.noun_phrase}" if self.noun_phrase else "much" if self.base_verb == "cost" else "much money"
        )
        return f"How {quantifier_phrase} {self.inverted_clause}{self.complement}?"


def capitalize_initial(text: str) -> str:
    """Return `text` with its first character in upper case and the others unchanged."""
    return text[:1].upper() + text[1:]


def lowercase_initial(text: str) -> str:
    """Return `text` with its first character in lower case, unless its first word may be a proper name."""
    return text[0].lower() + text[1:] if re.split(r"\W", text)[0] in _COMMON_INITIAL_WORDS.split() else text


def parse_quantity_statements(sentence: str) -> list[QuantityStatement]:
    """Return a `QuantityStatement` for each number in `sentence` whose clause matches the templates."""
    statements = []
    for number_match in re.finditer(INTEGER_PATTERN, sentence):
        prefix_match, suffix_match = (
            _CLAUSE_BEFORE_NUMBER.fullmatch(sentence, 0, number_match.start()),
            _CLAUSE_AFTER_NUMBER.match(sentence, number_match.end()),
        )
        if prefix_match and suffix_match and (prefix_match["money"] or suffix_match["things"]):
            complement = suffix_match["rest"] + (
                f" {lowercase_initial(prefix_match['when'])}" if prefix_match["when"] else ""
            )
            subject, verb = (
                lowercase_initial(prefix_match["subject"] or "there"),
                prefix_match["verb"] or prefix_match["be"],
            )
            statements.append(
                QuantityStatement(
                    number_match[0], "" if prefix_match["money"] else suffix_match["things"], subject, verb, complement
                )
            )
    return statements


def build_answer_sentence(question: str, answer: str, is_monetary: bool) -> str | None:
    """Return the sentence that states `answer` to `question`, or None if no template matches.

    `is_monetary` is whether "how much" may be interpreted as an amount in dollars.
    """
    if (match := _ACTIVE_QUESTION.fullmatch(question)) and (match["things"] or is_monetary):
        base_verb, auxiliary = match["base"], match["auxiliary"]
        verb = {"does": _THIRD_PERSON_PRESENT[base_verb], "did": _PAST_TENSE[base_verb], "do": base_verb}.get(
            auxiliary, f"{auxiliary} {base_verb}"
        )
        quantity_phrase = f"{answer} {match['things']}" if match["things"] else f"${answer}"
        return f"{capitalize_initial(match['subject'])} {verb} {quantity_phrase}{match['rest']}."
    if match := _PASSIVE_QUESTION.fullmatch(question):
        noun_phrase, verb, existential_there, complement = match.groups()
        return (
            f"There {verb} {answer} {noun_phrase}{complement}."
            if existential_there
            else f"{answer} {noun_phrase} {verb}{complement}."
        )
    return None
