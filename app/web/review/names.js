// Which paths name the same photo. A browser gives a path only from the dropped folder down, and a
// review file may have all of it. So two paths match if one ends the other, whatever their case.

const partsOf = (path) => path.normalize().toLowerCase().split(/[\\/]/).filter((part) => part && part !== ".");

const baseName = (path) => partsOf(path).at(-1);

// A map from paths to the known paths that they match. A path that could be several is left out, and
// so are several paths that could be the same one. `mayMatch` can rule out a pair.
export function matchPaths(paths, known, mayMatch = () => true) {
  const [given, held] = [new Set(paths), new Set(known)];
  const matches = new Map([...given].filter((path) => held.has(path)).map((path) => [path, path]));
  const free = Map.groupBy([...held].filter((path) => !given.has(path)), baseName);
  const pairs = [...given]
    .filter((path) => !matches.has(path))
    .flatMap((path) => {
      const found = (free.get(baseName(path)) ?? []).filter((other) => oneEnds(path, other) && mayMatch(path, other));
      return found.length === 1 ? [[path, found[0]]] : [];
    });
  for (const rivals of Map.groupBy(pairs, ([, other]) => other).values()) {
    if (rivals.length === 1) matches.set(...rivals[0]);
  }
  return matches;
}

function oneEnds(...paths) {
  const [shorter, longer] = paths.map((path) => partsOf(path).reverse()).sort((a, b) => a.length - b.length);
  return shorter.every((part, depth) => part === longer[depth]);
}
