"""The names of the game's materials, tools, answers and moves. Their order fixes every class number."""

MATERIALS = (
    "BLACK_WOOL",
    "BLUE_WOOL",
    "BROWN_WOOL",
    "COBBLESTONE",
    "CYAN_WOOL",
    "DIAMOND_BLOCK",
    "EMERALD_BLOCK",
    "GOLD_BLOCK",
    "GRAY_WOOL",
    "GREEN_WOOL",
    "IRON_BLOCK",
    "LAPIS_BLOCK",
    "LIME_WOOL",
    "MAGENTA_WOOL",
    "OBSIDIAN",
    "ORANGE_WOOL",
    "REDSTONE_BLOCK",
    "RED_WOOL",
    "SOUL_SAND",
    "WHITE_WOOL",
    "YELLOW_WOOL",
)
MINES = tuple(f"{wood}_PLANKS" for wood in ("ACACIA", "BIRCH", "DARK_OAK", "JUNGLE", "OAK", "SPRUCE"))
TOOLS = tuple(
    f"{metal}_{shape}"
    for metal in ("DIAMOND", "GOLDEN", "IRON")
    for shape in ("AXE", "HOE", "PICKAXE", "SHOVEL")
)

NOT_SURE = "NOT_SURE"
KINDS = ("status", "knowledge", "task")
WORDINGS = ("other", "self")
ANSWERS = {
    "status": ("NO", "MAYBE", "YES"),
    "knowledge": ("NO", "MAYBE", "YES"),
    "task": (NOT_SURE, *MATERIALS),
}
SPLITS = ("train", "validation", "test")
POPUP_SECONDS = 75

# The dialogue moves of Bara et al. (2023). Each has up to three items; a recipe's first is its product.
MOVES = (
    *("ACKNOWLEDGEMENT", "AGREEMENT", "APOLOGY", "AnsAff", "AnsNeg", "AnsOth", "BACKCHANNEL", "CLOSING"),
    *(f"Directive-{what}" for what in ("Make", "Other", "PickUp", "PutDown", "PutOn")),
    "GameSpec",
    *(f"Inquiry-{what}" for what in ("Act", "Goal", "NextStep", "OwnAct", "Possession", "Recipe")),
    *("Inquiry-Requirement", "OPENING", "OPINION", "OrClause"),
    *(f"Statement-{what}" for what in ("Goal", "Inability", "LackKnowledge", "NextStep", "Other", "OwnAct")),
    *(f"Statement-{what}" for what in ("Possession", "Recipe", "Requirement", "StepDone")),
    "other",
)
RECIPE_MOVE = "Statement-Recipe"
ITEMS = (*MATERIALS, *MINES, *TOOLS)
NO_ITEM = "IGNORE"
SLOTS = 3
SLOT_VALUES = (NO_ITEM, *ITEMS)


def answer_class(kind: str, answer: str) -> int:
    """Returns the class number of an answer. A task answer that is not a material counts as NOT_SURE."""
    if kind == "task" and answer not in MATERIALS:
        return 0
    return ANSWERS[kind].index(answer)
