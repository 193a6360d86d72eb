import { words } from "../words"

export const t = words(
  {
    close: "Close",
    dismiss: "Dismiss",
    failed: "That did not work",
    loginFailed: "The login failed",
    because: (title: string, detail: string) => `${title}: ${detail}`,
    andMore: (count: number) => `and ${count} more`,
  },
  {
    close: "关闭",
    dismiss: "关闭提示",
    failed: "操作未成功",
    loginFailed: "登录失败",
    because: (title, detail) => `${title}：${detail}`,
    andMore: (count) => `还有 ${count} 个`,
  },
)
