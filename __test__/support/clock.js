'use strict'

// Clocks that move only when a test moves them, for the engine in a child process that is given their `env`.

const fs = require('node:fs')
const path = require('node:path')
const { scratch, until, usage } = require('./observer.js')
const { preloading } = require('./preload.js')

function set(file, ms) {
  // A file's time is rounded down on its way to the system, which must not cost a millisecond.
  const seconds = (ms + 0.01) / 1000
  fs.utimesSync(file, seconds, seconds)
}

function advance(file, ms) {
  set(file, Math.round(fs.statSync(file).mtimeMs) + ms)
}

function held(variable, startMs) {
  const file = path.join(scratch(), 'clock')
  fs.writeFileSync(file, '')
  set(file, startMs)
  return {
    env: { ...preloading('clock'), [variable]: file },
    advance: (ms) => advance(file, ms),
    /** Goes back to the real clock. */
    release: () => fs.rmSync(file),
  }
}

/** The time of day, which stamps the records. */
const heldWallClock = () => held('HELD_WALL_CLOCK', Date.now())

/**
 * The clock that times intervals and limits. It starts in the system's past, where the engine's timed sleeps end at
 * once, so the engine notices each advance without being woken.
 */
const heldSteadyClock = () => held('HELD_STEADY_CLOCK', 1000)

/** The same clock, years ahead of the system's. No timed sleep ends, so the engine works only when it is woken. */
const sleepingSteadyClock = () => held('HELD_STEADY_CLOCK', Date.now())

/**
 * For a host on a `heldSteadyClock`: records one call, and then five in each of four rounds of 251 ms. Each round
 * begins once the list `shown` has gained its entry.
 */
async function spendInRounds(observer, shown) {
  const spend = () => (observer.record('Ripley', 's', usage()), observer.flush())
  await spend()
  for (let round = 1; round <= 4; round++) {
    advance(process.env.HELD_STEADY_CLOCK, 2)
    await until(() => shown.length >= round)
    // The engine times how long a snapshot took to make, so it must be done before the clock moves.
    await observer.flush()
    advance(process.env.HELD_STEADY_CLOCK, 249)
    for (let call = 0; call < 5; call++) await spend()
  }
}

module.exports = { advance, heldSteadyClock, heldWallClock, sleepingSteadyClock, spendInRounds }
