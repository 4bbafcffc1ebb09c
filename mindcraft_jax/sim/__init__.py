"""The MindCraft game as a simulator: plans, a world, scripted players and cameras."""
