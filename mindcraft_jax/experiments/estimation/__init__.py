"""What a run would hold and how long it would take on an accelerator, by that accelerator's compiler."""
