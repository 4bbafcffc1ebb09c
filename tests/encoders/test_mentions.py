import pytest

from mindcraft_jax.encoders.mentions import CUES, MentionEncoder, find_roles
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.game.vocabulary import MATERIALS


@pytest.mark.parametrize("material", MATERIALS)
def test_a_full_name_means_its_material_alone(material):
    assert find_roles(normalise_text(f"fetch {material}")) == {material: "named"}


@pytest.mark.parametrize(
    ("text", "materials"),
    [
        ("some Grey and a bit of cobble", ["GRAY_WOOL", "COBBLESTONE"]),
        ("red stone, not red", ["REDSTONE_BLOCK", "RED_WOOL"]),
        ("emrald? obs? lmie? yellowwool?", ["EMERALD_BLOCK", "OBSIDIAN", "LIME_WOOL", "YELLOW_WOOL"]),
        ("my iron shovel and your golden axe", []),
        ("good time to mine that block, come back", []),
        ("", []),
    ],
)
def test_short_names_and_typos_count_but_tools_and_ordinary_words_do_not(text, materials):
    assert list(find_roles(normalise_text(text))) == materials


@pytest.mark.parametrize(
    "text",
    [
        "cyan + gold -> obsidian",
        "stacking cyan on gold gives obsidian",
        "obsidian = cyan + gold",
        "for obsidian, set cyan on top of gold",
        "cyan and gold together to make obsidian",
    ],
)
def test_a_recipes_product_is_told_from_its_ingredients(text):
    wanted = {"OBSIDIAN": "product", "CYAN_WOOL": "ingredient", "GOLD_BLOCK": "ingredient"}
    assert find_roles(normalise_text(text)) == wanted


@pytest.mark.parametrize(
    ("text", "cues"),
    [("How is cyan crafted?", ["asks_how"]), ("I'll fetch it", ["intends"]), ("I can't", [])],
)
def test_cues(text, cues):
    (vector,) = MentionEncoder().encode([normalise_text(text)])
    assert [cue for cue, on in zip(CUES, vector[-len(CUES) :], strict=True) if on] == cues
