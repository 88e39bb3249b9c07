"""The texts of the platform's mail. What users wrote stays out of the subject lines."""

from hearthbeat_gateway.accounts.mail import Letter


def invitation(link: str, inviter: str, home_name: str, role: str) -> Letter:
    return Letter(
        "You are invited to a home",
        f"{inviter} invites you to the home “{' '.join(home_name.split())}”, as {role}.\n\n"
        f"To accept, open this link within 7 days. It works once.\n\n{link}\n\n"
        "If you do not know them, ignore this message.\n",
    )


def reset(link: str) -> Letter:
    return Letter(
        "Choose a new password",
        f"To choose a new password, open this link within an hour. It works once.\n\n{link}\n\n"
        "If you did not ask for it, ignore this message. Your password stays as it is.\n",
    )


def sign_up(link: str) -> Letter:
    return Letter(
        "Finish making your account",
        f"To choose your password, open this link within a day. It works once.\n\n{link}\n\n"
        "If you did not ask for an account, ignore this message.\n",
    )


def account_exists(console_url: str) -> Letter:
    return Letter(
        "You have an account already",
        "Someone asked for a new account with this address, which has one already. Sign in, or "
        f"choose a new password, here:\n\n{console_url}\n\n"
        "If it was not you, ignore this message.\n",
    )
