"""How each dialogue move tends to be worded. A few dozen games show too few of the rarer ones to learn it.

The patterns are for a line's words, in which M stands for a material and T for a tool.
"""

import re

_PATTERNS = {
    "OPENING": r"\b(hi+|hey+|hello+|yo|sup)\b",
    "CLOSING": r"\b(bye|cya|gg|see (you|ya))\b",
    "APOLOGY": r"\b(sorry|sry|oo+ps|whoops|my (b|bad)|mb|misread|misspoke|excuse|nvm|wait)\b|\*",
    "AnsAff": r"^(lol )?(y|ye|yes+|yea+h?|yep|yup|ya|yah|mhm)\b",
    "AnsNeg": r"^(no|nope|nah)\b(?! (idea|clue|problem|worries))|^i (don ?t|do not)( think so)?$",
    "AGREEMENT": r"^(ok+|okay|k+|sure|alright|indeed|true|correct|exactly)$",
    "ACKNOWLEDGEMENT": r"\b(ni+c+e+|coo+l|sweet|great|yay|woo+|thanks?|ty|thx|got ?cha|done|success|awesome"
    r"|perfect|congrats|i see|np)\b|^(o+h*|a+h+a?)( ok+(ay)?)?$",
    "OPINION": r"\b(i (think|thought|guess|believe)|maybe|probably|might|must|seems?|supposed)\b",
    "GameSpec": r"\b(click|press|arrows?|pop ?ups?|screen|page|graph|glitch|bug|lag\w*|interrupt\w*|mouse"
    r"|survey|questions?)\b",
    "Inquiry-Recipe": r"\bhow\b.*\b(make|get|craft|create)\b"
    r"|^(\w+ )?(what ?s?|which|do (you|u))\b.*\b(recipe|makes?|need)\b",
    "Inquiry-Act": r"^(\w+ )?(what ?s?|which|where)\b(?!.*\bM\b)",
    "Statement-LackKnowledge": r"\b(idk|(don ?t|do not|doesn ?t) (know|have|say|show|see)"
    r"|no (idea|recipe|clue)|not sure)\b",
    "Statement-Inability": r"\b(can ?t|cannot|can not|unable)\b",
    "Statement-Possession": r"\bi (only )?have\b.*\bT\b|^T( and T)*$",
    "Statement-Requirement": r"\b(use|uses|needs?|requires?|with)\b.*\bT\b|\bT (on|for|to)\b",
    "Statement-StepDone": r"\b(made|got|we have|here s|here is)\b.*\bM\b",
    "Statement-NextStep": r"\b(another|again|next)\b",
    "Statement-Goal": r"\b(goal|target)\b",
    "Statement-Recipe": r"\bM (\+|&|and|plus|on|with) M\b",
    "Directive-PutOn": r"\b(put|place|stack|top|under|combine|try)\b.*\bM\b|\bM\b.*\b(top|under)\b",
    "Directive-PutDown": r"\b(put|place|drop)\b.*\b(floor|ground|down)\b",
    "Directive-PickUp": r"\b(pick|break|move|mine|grab|hit|get)( \w+){0,2} M\b",
    "Directive-Make": r"\b(need|make)\b( \w+){0,2} M( \?)?$",
}
PHRASED_MOVES = tuple(_PATTERNS)


def find_phrases(words: str) -> list[bool]:
    """Tells, for each of `PHRASED_MOVES`, whether the line is worded like that move."""
    return [bool(re.search(pattern, words)) for pattern in _PATTERNS.values()]
