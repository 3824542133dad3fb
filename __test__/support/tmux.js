'use strict'

// A real terminal: tmux, on a socket of its own.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { environment } = require('./environment.js')
const { needs } = require('./needs.js')
const { scratch, until } = require('./observer.js')

const needsTmux = needs('tmux', '-V')

/** Runs Node with `args`, and then prints `exit CODE`. It is closed when the test `t` ends. */
function terminal(t, args, { columns = 80, rows = 24, env = {} } = {}) {
  const cwd = scratch()
  const tmux = (...words) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', path.join(cwd, 's'), ...words], {
      cwd,
      encoding: 'utf8',
      env: environment(env),
    })
  const script = 'trap : INT; "$@"; echo "exit $?"; read line'
  tmux('new-session', '-d', '-x', columns, '-y', rows, 'sh', '-c', script, 'sh', process.execPath, ...args)
  t.after(() => tmux('kill-server'))

  /** All that it shows, and what has scrolled away. */
  const text = (...flags) => tmux('capture-pane', '-p', '-S', '-', ...flags).trimEnd()
  const variable = (name) => tmux('display-message', '-p', `#{${name}}`).trim()
  return {
    text,
    /** Resolves to the text, once that matches. */
    shows: (pattern) =>
      until(() => [text()].find((shown) => pattern.test(shown))).catch(() => {
        throw new Error(`the terminal never showed ${pattern}:\n${text()}`)
      }),
    press: (...keys) => tmux('send-keys', ...keys),
    /** One of tmux's variables, such as `pane_title`. */
    variable,
    resize: (width, height) => tmux('resize-window', '-x', width, '-y', height),
    /** Whether the cursor shows, lines wrap, and the usual screen is back. */
    isRestored: () => ['cursor_flag', 'wrap_flag', 'alternate_on'].map(variable).join('') === '110',
    /** Gives a function that reads all that the program has written since, escape sequences included. */
    listen() {
      const file = path.join(cwd, 'output')
      fs.writeFileSync(file, '')
      tmux('pipe-pane', 'cat >> output')
      return () => fs.readFileSync(file, 'utf8')
    },
  }
}

module.exports = { needsTmux, terminal }
