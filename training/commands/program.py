"""The subcommands, in the order of `--help`."""

from swincap.system.commands import new_program
from training.commands import cache, clean, crossval, ensemble, evaluate, fit, grid, sweep

program = new_program("Train and score captioning models on your own photos.")
for command in (
    fit.fit,
    crossval.crossval,
    grid.grid,
    ensemble.ensemble,
    evaluate.evaluate,
    sweep.sweep,
    clean.clean,
    cache.cache,
):
    program.command()(command)
