"""Infer a formula's discourse role from the surrounding prose.

A cue applies only within its own sentence, unless it explicitly refers to an earlier one.
"""

import re
from enum import Enum
from functools import lru_cache

from .phrases import build_phrase_pattern


class DiscourseRole(Enum):
    """The function of a formula in the argument, inferred from the text before it."""

    NO_CONTEXT = "no_context"
    """No words precede the formula, as in consecutive formula lines."""
    LIST_ITEM = "list_item"
    """The next item of a list."""
    NO_CUE = "no_cue"
    """Words precede the formula, but none is a cue."""
    CITED = "cited"
    """A cited or required formula, or one produced by an operation that is not a rewrite."""
    NEGATED = "negated"
    DEFINITION = "definition"
    HYPOTHESIS = "hypothesis"
    """A case, a trial value or a condition."""
    LOCALLY_DERIVED = "locally_derived"
    """Presented as a consequence of a premise in its own sentence."""
    DERIVED = "derived"
    """Presented as a consequence of the preceding text."""
    REWRITTEN = "rewritten"
    """Presented as another form of the previous line."""
    EQUATED = "equated"
    """Stated in prose to equal the previous formula."""


UNASSERTED_ROLES = (DiscourseRole.HYPOTHESIS, DiscourseRole.DEFINITION, DiscourseRole.NEGATED)
"""The roles of a formula that is not asserted to be true."""

CONNECTIVES = "so thus hence therefore then consequently accordingly whence ergo thereby"
_AT_END = r"(?=\s*$)"
_REWRITE_WORDS = build_phrase_pattern(
    "simplif* expand* combin* collect* rearrang* factor(?:s|ing|ed|i[sz]\\w*)? distribut(?:e|ing) rewrit* becomes? "
    "reduces? (?:both|each|all)_(?:sides?|parts) isolat* cross-multipl* complet\\w*_the_square equivalent* "
    "(?:multiply|divid)\\w*_(?:through|by|out) like_terms common_denominator \\w+ing_the_(?:brackets|parentheses)",
    "化简 整理 展开 移项 合并 两边",
)
_OPERATION_WORDS = build_phrase_pattern(
    "solv* substitut* plug* add(?:ing)? subtract* multipl* divid* squar(?:e|ing) cubing mov(?:e|ing) cancel* "
    "eliminat* evaluat* calculat* comput* tak(?:e|ing) us(?:e|ing) apply* putting summing giving yielding leaving"
)
_CUE_PATTERN_BY_ROLE = {
    DiscourseRole.NEGATED: build_phrase_pattern(rf"(?:cannot|not|\w+n't|never)(?:_have|_be|_get)?{_AT_END}"),
    DiscourseRole.HYPOTHESIS: build_phrase_pattern(
        "if suppos* assum* when whenever cases? try* tried test* check* verif* set setting take choos* pick* say "
        "example instance consider* whether unless until either otherwise guess* e\\.g "
        f"(?:for|at|with|taking|solv\\w*){_AT_END} "
        f"(?:substitut|plug|put)\\w*(?:_in)?{_AT_END}",
        "若 如果 假设 假如 当 令 取 情况 验证 检验 对于 例如",
    ),
    DiscourseRole.DEFINITION: build_phrase_pattern(
        "let(?!'s|\\s+us) letting denot* defin* call where represent*", "设 记 定义 其中"
    ),
    DiscourseRole.CITED: build_phrase_pattern(
        "given known? since because recall* using use formula identity theorem law property form need* want* must "
        "should require* condition* constraint* such_that satisf* prove show also another second similarly likewise "
        f"states? (?:by|from|into|in|of|the|using){_AT_END}",
        "已知 因为 由于 根据 公式 要 需 又 同理 满足",
    ),
    DiscourseRole.DERIVED: build_phrase_pattern(
        f"{CONNECTIVES} consequence gives? giving gets? getting "
        "yield* obtain* impl(?:y|ies|ying) means meaning follows lead* result* leav(?:es|ing) deduce infer conclude* "
        "solving we_find we_have we_see arrive that_is i\\.e this_reason other_words "
        rf"from_(?:this|that|here|which) (?:which|this|that)_\w+[^\Wi]s(?:_us)?(?:_that)?{_AT_END}",
        "所以 因此 故 则 得 从而 于是 即",
    ),
}
_ROLE_GROUPS = "|".join(f"(?P<{stance.name}>{pattern})" for stance, pattern in _CUE_PATTERN_BY_ROLE.items())
_ROLE_CUE = re.compile(rf"(?![a-z](?<=[a-z].)| )(?:{_ROLE_GROUPS})")  # no cue starts mid-word or at a space
_INTRODUCTORY_WORDS = r"\W*(?:(?:step \d+|so|then|now|next|first|second|third|finally|and|by|after|let's|we|can)\W+)*"
_INSTRUCTION = re.compile(rf"{_INTRODUCTORY_WORDS}(?:(?P<rewriting>{_REWRITE_WORDS})|{_OPERATION_WORDS})")
_ACTION = re.compile(rf"{_INTRODUCTORY_WORDS}(?:\w+ing\b|(?<=we )\w+ .*\bto (?:get|obtain))")
_NEW_EQUATION_CUE = re.compile(  # the operation produces a different equation, not an equivalent form
    r"\b(?:instead|combining (?:these|both|the two)"
    r"|(?:is|are|was|were) (?:doubled|halved|\w+creased)|(?:parallel|perpendicular) line|after \w+ \w+s,"
    r"|(?:equat|compar|differentiat|integrat|replac|swapp)ing)|比较|求导|平移"
    r"|\b(?!mov|simplif|expand|factor|rewrit|combin)\w+ing (?:(?!both|each)\S+ ){0,4}?(?:left|right|one)\S* side"
    r"(?!.*\b(?:left|right|other)\b)"
)
_LIST_CUE = re.compile(
    build_phrase_pattern(
        "equations inequalities conditions solutions roots values cases system following each(?!_side)", "方程组 分别"
    )
)
_EQUATION_REFERENCE = re.compile(r"(?:first|second|third|original) equation|equation \(?\d")
_REWRITE_CUE = re.compile(_REWRITE_WORDS)
_EQUALITY_PHRASE = re.compile(
    r"[\s,.]*(?:(?:which|this|that) )?(?:further )?(?:(?:simplifies|reduces|evaluates|expands|factors) (?:to|as|into)"
    r"|can be (?:simplified|factored|expanded|(?:re)?written|expressed) (?:to|as|into))[\s:]*"
)
_REWRITE_VERB = re.compile(
    r"\b(?:(?:re)?writ(?:e|ing)|express(?:ing)?|factor(?:ing)?|simplify(?:ing)?|expand(?:ing)?)\s*$"
)
_HEADING = re.compile(r"\W*(?:reasoning|solution|working|steps)\W*\n\W*")
_LIST_SEPARATOR = re.compile(r"\s*(?:[,;、]|-(?!-?>))[\W\d]*$|[\s,;]*(?:and|和)[\s,]*$")
SENTENCE_END = re.compile(  # the first lookahead rejects most characters before the slower alternatives run
    r"(?=[.!?。 \t\n])(?:(?<!e\.g)(?<!i\.e)[.!?](?=\s|$)|。|(?<![:,\s])[ \t]*+\n\s*(?=[A-Z#]))"
)
_SENTENCE_WINDOW_CHARS = 400
_MAX_CUE_DISTANCE_WORDS = 7


def get_sentence_prefix(text: str, offset: int) -> str:
    """Return the text from the start of the sentence at `offset` up to `offset`."""
    return SENTENCE_END.split(text[max(0, offset - _SENTENCE_WINDOW_CHARS) : offset])[-1]


def get_last_clause(sentence: str) -> str:
    """Return the last clause of `sentence`.

    A long clause that ends in a colon is reduced to its first three and last two words, because only those apply to the
    formula that follows.
    """
    clause = re.split(r"[,:;\n]|\bthen\b|\bso\b", sentence.rstrip(": \n"))[-1]
    words = clause.split()
    return " ".join([*words[:3], *words[-2:]]) + ":" if sentence.rstrip().endswith(":") and len(words) > 5 else clause


@lru_cache(maxsize=1024)
def infer_discourse_role(preceding_text: str, is_display: bool) -> DiscourseRole:
    """Return the role of a formula, given `preceding_text`, the text since the previous formula.

    Sentences before the formula's own count only if they are instructions. `is_display` is whether the formula is
    display math.
    """
    *earlier_sentences, current_sentence = (sentence.lower() for sentence in SENTENCE_END.split(preceding_text))
    if (
        not earlier_sentences
        and _LIST_SEPARATOR.match(current_sentence)
        and (not is_display or current_sentence.strip(" \n,;").isalpha())
    ):
        return DiscourseRole.LIST_ITEM
    role = (
        _infer_sentence_role(current_sentence)
        if any(map(str.isalpha, current_sentence)) and not _HEADING.fullmatch(current_sentence)
        else DiscourseRole.NO_CONTEXT
    )
    if role in (DiscourseRole.NO_CONTEXT, DiscourseRole.NO_CUE) and (
        instruction := next(filter(_INSTRUCTION.match, reversed(earlier_sentences)), None)
    ):
        return _infer_sentence_role(instruction)
    return role


@lru_cache(maxsize=1024)
def _infer_sentence_role(sentence: str) -> DiscourseRole:
    """Return the role given by the last cue in the lowercase `sentence`."""
    instruction_match = _INSTRUCTION.match(sentence)
    if _NEW_EQUATION_CUE.search(sentence) or (
        not instruction_match and _ACTION.match(sentence) and not _REWRITE_CUE.search(sentence)
    ):
        return DiscourseRole.CITED
    cue_matches = list(_ROLE_CUE.finditer(sentence))
    role = (
        DiscourseRole[cue_matches[-1].lastgroup or ""]
        if cue_matches
        else DiscourseRole.DERIVED
        if instruction_match
        else DiscourseRole.NO_CUE
    )
    if role in UNASSERTED_ROLES:
        return role
    if _REWRITE_CUE.search(sentence, cue_matches[-1].end() if role is DiscourseRole.CITED else 0):
        return DiscourseRole.DERIVED if _EQUATION_REFERENCE.search(sentence) else DiscourseRole.REWRITTEN
    is_cue_distant = (
        role is DiscourseRole.DERIVED
        and cue_matches
        and len(sentence[cue_matches[-1].end() :].split()) > _MAX_CUE_DISTANCE_WORDS
    )
    has_local_premise = (
        role is DiscourseRole.DERIVED
        and not instruction_match
        and any(match.lastgroup in (DiscourseRole.CITED.name, DiscourseRole.HYPOTHESIS.name) for match in cue_matches)
    )
    return DiscourseRole.NO_CUE if is_cue_distant else DiscourseRole.LOCALLY_DERIVED if has_local_premise else role


@lru_cache(maxsize=1024)
def introduces_list(preceding_text: str) -> bool:
    """Return whether `preceding_text` introduces the following formulas as a list instead of a derivation."""
    return bool(_LIST_CUE.search(SENTENCE_END.split(preceding_text)[-1]))


def is_equated_in_prose(preceding_text: str, separating_text: str) -> bool:
    """Return whether the prose states only that a formula equals the next: "A simplifies to B", "write A as B"."""
    is_written_as = separating_text.strip(" \n:") in ("as", "to get", "gives") and _REWRITE_VERB.search(
        preceding_text[-20:].lower()
    )
    return bool(is_written_as or (len(separating_text) < 60 and _EQUALITY_PHRASE.fullmatch(separating_text.lower())))


def _compile_phrases(english: str, chinese: str = "") -> re.Pattern[str]:
    return re.compile(build_phrase_pattern(english, chinese), re.IGNORECASE)


NEW_CASE_CUE = re.compile(
    r"[cC]ase\s+(?:\d|[IA-D]\b)|(?:second|other|next) case|情况|\b(?:[Ii]f|[Ww]hen)\s[^.]{1,60},\s*then\s*$"
    r"|(?:^|\n)\s*\(?[a-h]\)\s*$"
)
NOT_ASSERTED_CUE = _compile_phrases(  # in the claim's own clause, before it
    "if whether unless suppos* assum* pretend* "
    "(?:claim\\w*|says|said|wrote|writes|believ\\w*|insist\\w*|(?<!i\\s)(?<!we\\s)(?:thinks?|thought))(?=_that|\\W*$) "
    f"(?:not|never|rather_than|instead_of){_AT_END} "
    "(?:false|wrong|incorrect|untrue|impossible|not_true)(?=_that|_to|\\W*$) (?:wrong|incorrect|mistaken)ly "
    "(?<!no\\s)(?:mistake|error|slip|misconception)s?(?=_is|_like|_of|\\W*$) tempt* contradict* cannot "
    "(?:discard|reject|exclud)\\w*_the would_(?:mean|imply|require|give|lead|need|force|make)",
    "若 如果 假设 是否 矛盾 错误",
)
_REJECTION_WORDS = (
    "(?:(?:clearly|obviously|also|again|still|a|an)_)*(?:false|untrue|wrong|incorrect|mistake|typo|impossible|absurd"
    "|invalid|nonsense|inconsistent|extraneous|contradict\\w*|fails?|too_\\w+|no_(?:\\w+_)?solutions?"
    "|(?:not|\\w+n't|never|cannot)_(?:be_|a_|an_|always_|seem_)?(?:true|correct|right|possible|valid|holds?|work|equal"
    "|satisf\\w*|be(?=\\W*$)|match|solution|consistent|make_sense|happen|fit|meet|add_up))"
)
REJECTION_CUE = _compile_phrases(  # in the rest of the claim's own sentence
    f"{_REJECTION_WORDS} no(?=\\s*[.,)!]|\\s*$) nope reject* discard*",
    "错误 不对 矛盾 不成立 不可能 无解 varnothing emptyset ∅ 舍 不符 不满足 不合 ✗ ❌ ✘",
)
RETRACTION_CUE = re.compile(  # at the start of a later sentence
    r"\W*(?:(?:but|however|hmm+|oh|so|thus|therefore|hence|since|clearly|again)\W+)*"
    + "(?:"
    + build_phrase_pattern(
        f"wait oops nope no(?=\\s*[.,!]|\\s*$) actually(?=,) correction sorry (?:I|we)_(?:made|mis\\w+) "
        f"{_REJECTION_WORDS} (?:this|that|it|which|there|these)(?:'s|_\\w+){{0,4}}?_{_REJECTION_WORDS}",
        "错误 不对 有误 矛盾 不成立 不可能 无解 舍去 不符",
    )
    + ")",
    re.IGNORECASE,
)
SOLUTION_FILTER_CUE = _compile_phrases(  # a reason for discarding some solutions
    "positive negative non-?zero since because as valid reject* discard* must cannot integer* length* or other",
    "正 舍 或 因为",
)
SOLVING_CUE = _compile_phrases("solving simplifies", "解得")
PROSE_CONCLUSION = re.compile(  # a sentence that draws a conclusion without a number or an equation
    rf"(?<![\w,] )\b(?:{CONNECTIVES.title().replace(' ', '|')}|This (?:means|implies)|Since|Because)\b"
    r"[^.\d=\n]{40,400}+\."
)
PREMISE_CUE = _compile_phrases("since because", "因为 由于")
QUIZ_CUE = re.compile(r"(?i)true or false\W|(?:spot|find|correct) the (?:mistake|error)|判断对错")
