// Parses Node's own library for ever, with the parser that Node carries: recursive JavaScript,
// regular expressions, JSON and the garbage collector, over a heap that fits no cache.
// Run it with --expose-internals. It prints a line once the hot code is compiled.
'use strict';

const acorn = require('internal/deps/acorn/acorn/dist/acorn');

const options = { ecmaVersion: 'latest', allowReturnOutsideFunction: true, locations: true };
const sources = Object.entries(process.binding('natives'))
  .filter(([name, text]) => typeof text === 'string' && name !== 'config' && !name.includes('deps/'))
  .map(([, text]) => text);
const trees = new Array(64);
const WARM_UP = 40;

for (let round = 0; ; round++) {
  const tree = acorn.parse(sources[round % sources.length], options);
  trees[round % trees.length] = tree;
  if (round % 8 === 0)
    JSON.stringify(tree, (_, value) => (typeof value === 'bigint' ? null : value));
  if (round === WARM_UP) require('fs').writeSync(1, 'started\n');
}
