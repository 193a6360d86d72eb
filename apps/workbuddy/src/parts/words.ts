import { words } from "../words"

export const t = words({ close: "Close" }, { close: "关闭" })
