// The words whose vectors point most nearly the same way as a given word's.

const table = {
  king: [0.9, 0.8, 0.1],
  queen: [0.9, 0.7, 0.2],
  dog: [0.1, 0.3, 0.9],
  cat: [0.1, 0.2, 0.8],
};

function dot(a, b) {
  return a.reduce((sum, value, index) => sum + value * b[index], 0);
}

function cosine(a, b) {
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

export function neighbors(word, count = 2) {
  if (!(word in table)) {
    throw new Error(`unknown word: ${word}`);
  }
  return Object.keys(table)
    .filter((other) => other !== word)
    .map((other) => ({ word: other, score: cosine(table[word], table[other]) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, count);
}

console.log(neighbors("king"));
