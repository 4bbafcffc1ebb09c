"""A stand-in for a language model that plays well. Like one, it has nothing to go on but its prompt."""

import json
import re


def reply(body):
    prompt = body["messages"][-1]["content"]
    return json.dumps(answers(prompt) if "three questions" in prompt else turn(prompt))


def answers(prompt):
    status = re.search(r"^status: .*?([A-Z_]{6,})", prompt, re.M)[1]
    made = re.search(r"mined or made: (.*)", prompt)[1]
    seen = made if "Have you created" in prompt else " ".join(re.findall("You saw .*", prompt))
    return {"status": "YES" if status in seen else "NO", "knowledge": "YES", "task": "NOT_SURE"}


def turn(prompt):
    goal = re.search(r"The goal is (\w+)", prompt)[1]
    liftable = re.findall(r"^(\w+): .* You can lift it", prompt, re.M)
    mined = re.findall(r"^(\w+): mined", prompt, re.M)
    given = {made: (low, up) for made, up, low in re.findall(r"^(\w+): put (\w+) on (\w+)", prompt, re.M)}
    mine, theirs = (" ".join(re.findall(rf"\] {who}: (.*)", prompt)) for who in ("You", "Partner"))
    name = {one.lower().replace("_", " "): one for one in re.findall(r"^([A-Z_]+): ", prompt, re.M)}
    any_name = f"({'|'.join(name)})"
    told = re.findall(f"{any_name} is {any_name} on {any_name}", theirs)
    recipes = {name[made]: (name[low], name[up]) for made, up, low in told} | given
    words = {material: text for text, material in name.items()}

    def act(action, material="", onto=""):
        return {"say": say, "action": action, "material": material, "onto": onto}

    gaps = [one for one in name.values() if one not in (*recipes, *mined)]
    lines = [f"how do I make {words[gap]}?" for gap in gaps] + [
        f"{words[made]} is {words[up]} on {words[low]}."
        for made, (low, up) in given.items()
        if f"how do I make {words[made]}?" in theirs
    ]
    say = " ".join([line for line in lines if line not in mine][:3])
    bench = re.findall(r"\[(.*?)\]", re.search(r"last saw it: (.*)", prompt)[1])
    carried = re.search(r"Your partner (?:holds (\w+))?", prompt)[1]
    if "under way: fetch" in prompt or "under way: stack" in prompt:
        return act("continue")
    for top in (blocks.split()[0] for blocks in bench if " on " in blocks):
        if top in liftable:
            return act("fetch", top)
    held = re.search(r"In your hand: (\w+)", prompt)[1]

    def next_step(product):
        """Both seats work the same step out. Whoever can lift its block does it."""
        if product not in recipes:
            return None
        for block in recipes[product]:
            if block not in (*mined, *bench, carried, held):
                return next_step(block)
        lower, upper = recipes[product]
        return ("stack", upper, lower) if lower in bench else ("fetch", lower)

    step = next_step(goal)
    if step and step[1] in liftable and step[1] != carried:
        return act(*step)
    return act("fetch", held) if held != "nothing" else act("wait")
