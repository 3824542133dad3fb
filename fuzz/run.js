'use strict'

// `npm run fuzz tape|reader|redact [SECONDS]`: builds fuzz/main.rs with coverage counters and overflow checks,
// and runs libFuzzer on it. It needs a C++ compiler. The corpus and any crash stay under target/fuzz.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { claudeHomes, fixtureLines } = require('../bench/support/mix.js')

const root = path.join(__dirname, '..')
const COPILOT_LOGS = [
  'recordings/subagents',
  'recordings/stalls',
  'recordings/resume',
  'copilot-logs/cli-compaction',
]
const COVERAGE = ['level=4', 'inline-8bit-counters', 'pc-table', 'trace-compares']
const FLAGS = [
  '-Cpasses=sancov-module',
  ...COVERAGE.map((option) => `-Cllvm-args=-sanitizer-coverage-${option}`),
  '-Cdebug-assertions',
  '-Coverflow-checks',
  '-Copt-level=1',
]

/** @type {Record<string, () => (string | Buffer)[]>} */
const SEEDS = {
  // In the bytes of fuzz/main.rs: three names, an envelope, and a payload with each kind of value.
  tape: () => [
    Buffer.from(
      '\x15\x15\x55\x08\x0a\x15\x09\x08\x3a\x15\x4a\x33\x15\x07\x00\x02\x04\x01\x01\x16\x09\x09\x09\xffasusageimk\xf0',
      'latin1',
    ),
    Buffer.from('\x15\x15\x45\x08\x5a\x15\x09\x09\xffasidlep', 'latin1'),
  ],
  reader: () => [
    ...COPILOT_LOGS.flatMap((name) => inPieces(fixtureLines(name))),
    ...claudeTranscripts().flatMap((text) => inPieces(text.split('\n'))),
  ],
  redact: () =>
    ['masked.txt', 'kept.txt']
      .flatMap((name) =>
        fs.readFileSync(path.join(root, 'crates/redact/src/corpus', name), 'utf8').split('\n'),
      )
      .map((line) => line.replaceAll('§', 'hQ7x9Lm2Vb41').replaceAll('⏎', '\n')),
}

/** @returns {string[]} */
function claudeTranscripts() {
  const { compaction, errors, resume, subagents } = claudeHomes()
  return [compaction, errors, resume, subagents].flatMap((files) => Object.values(files))
}

/** The fuzzer works best on short inputs, so a log is cut up and loses its bulk. @param {string[]} all */
function inPieces(all) {
  const bulk = /_delta|tasks_changed|"model\.log|"type":"(attachment|api-request-)/
  const lines = all.filter((line) => line.length < 2000 && !bulk.test(line))
  return Array.from({ length: Math.min(lines.length / 8, 30) }, (_, index) =>
    lines.slice(index * 8, index * 8 + 8).join('\n'),
  )
}

/** @param {string} command @param {string[]} args @param {import('node:child_process').SpawnSyncOptions} options */
function run(command, args, options) {
  const { status } = spawnSync(command, args, { stdio: 'inherit', ...options })
  if (status !== 0) process.exit(status ?? 1)
}

const [target = '', seconds = '300'] = process.argv.slice(2)
if (!Object.hasOwn(SEEDS, target)) {
  console.error('Usage: npm run fuzz tape|reader|redact [SECONDS]')
  process.exit(2)
}
const corpus = path.join(root, 'target', 'fuzz', target)
fs.mkdirSync(corpus, { recursive: true })
SEEDS[target]().forEach((seed, index) => fs.writeFileSync(path.join(corpus, `seed-${index}`), seed))

// The flags must reach every crate of the product. Naming a target keeps them from build scripts.
const host = spawnSync('rustc', ['--print=host-tuple'], { encoding: 'utf8' }).stdout.trim()
const built = path.join(root, 'target', 'fuzz', 'build')
run('cargo', ['build', '--package=observe-fuzz', `--target=${host}`, `--target-dir=${built}`], {
  cwd: root,
  env: { ...process.env, RUSTFLAGS: FLAGS.join(' ') },
})
run(path.join(built, host, 'debug', 'fuzz'), [corpus, `-max_total_time=${seconds}`, '-timeout=20'], {
  cwd: path.dirname(corpus),
  env: { ...process.env, FUZZ_TARGET: target },
})
