// Usage: node calls.js SECONDS [MODE]. Spends its time under outer > middle > MODE's function.
"use strict";

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

// Too many shapes to inline: property loads and calls go through V8's frameless builtins.
const shapes = Array.from({ length: 12 }, (_, i) => ({
  ["key" + i]: i,
  area: new Function("x", `return x * ${i} + this.key${i};`),
}));

function mixed(n) {
  const names = new Map();
  let sum = 0;
  for (let i = 0; i < n * 20; i++) {
    sum += shapes[i % shapes.length].area(i);
    names.set("name" + (i % 50), [i, sum]);
  }
  return sum + fib(n / 2) + [...names.keys()].sort((a, b) => a.length - b.length).length;
}

// JavaScript calls C++, which calls JavaScript.
function revive(key, value) {
  return typeof value === "number" ? fib(value) : value;
}

function reenter(n) {
  return JSON.parse(`[${n}]`, revive)[0];
}

const work = { fib, mixed, reenter }[process.argv[3] ?? "fib"];

function middle() {
  return work(20) + 1;
}

function outer(seconds) {
  const end = process.cpuUsage().user + seconds * 1e6;
  let sum = 0;
  while (process.cpuUsage().user < end) for (let i = 0; i < 20; i++) sum += middle();
  return sum;
}

outer(0.5);
require("fs").writeSync(1, "ready\n");
outer(Number(process.argv[2]));
