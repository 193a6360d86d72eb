/** Keeps one malformed thing from an agent from blanking the window. */

import { Component, type ReactNode } from "react"
import { t } from "./words"

/** It tries again when `entry` changes. */
export class ErrorBoundary extends Component<{ entry: unknown; children: ReactNode }> {
  state = { failed: false, entry: this.props.entry }
  static getDerivedStateFromError = () => ({ failed: true })
  static getDerivedStateFromProps = ({ entry }: ErrorBoundary["props"], state: ErrorBoundary["state"]) =>
    entry === state.entry ? null : { failed: false, entry }
  render() {
    return this.state.failed ? <p className="aside">{t.malformed}</p> : this.props.children
  }
}
