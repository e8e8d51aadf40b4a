/* A Win32 claims form. Save adds a line to claims.csv, and places.txt says where each control is.
   Find opens the first member whose number starts with what was typed, as many old apps do. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

enum { SEARCH = 100, FIND, NUMBER, NAME, KIND, NOTE, SAVE, STATUS };

static const wchar_t *MEMBERS[][2] = {
    {L"K-2041", L"Ada Marsh"}, {L"K-5512", L"Ben Okoro"}, {L"K-33070", L"Cy Lund"}, {L"K-7000", L"Di Voss"}};
static const wchar_t *KINDS[] = {L"General", L"Dental", L"Optical"};
static HWND form;

static void add(const wchar_t *type, const wchar_t *text, DWORD style, INT_PTR id, int x, int y, int width) {
    int height = id == KIND ? 120 : 24;
    CreateWindowW(type, text, WS_CHILD | WS_VISIBLE | style, x, y, width, height, form, (HMENU)id, NULL, NULL);
}

static void find(void) {
    wchar_t typed[64];
    int length = GetDlgItemTextW(form, SEARCH, typed, 64), at = 0;
    while (at < 4 && (!length || wcsncmp(MEMBERS[at][0], typed, length))) at++;
    SetDlgItemTextW(form, NUMBER, at < 4 ? MEMBERS[at][0] : L"");
    SetDlgItemTextW(form, NAME, at < 4 ? MEMBERS[at][1] : L"");
    SetDlgItemTextW(form, STATUS, L"");
    if (at == 3) MessageBoxW(form, L"This member's cover has ended.", L"Warning", MB_OK);
}

static void save(void) {
    const int columns[] = {NUMBER, KIND, NOTE};
    FILE *claims = fopen("claims.csv", "ab");
    for (int column = 0; column < 3; column++) {
        wchar_t text[256];
        char bytes[1024];
        GetDlgItemTextW(form, columns[column], text, 256);
        WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
        fprintf(claims, "%s%c", bytes, column < 2 ? ',' : '\n');
    }
    fclose(claims);
    SetDlgItemTextW(form, NOTE, L"");
    SendDlgItemMessageW(form, KIND, CB_SETCURSEL, 0, 0);
    SetDlgItemTextW(form, STATUS, L"Saved");
}

static void write_places(void) {
    const int controls[] = {SEARCH, FIND, KIND, NOTE, SAVE};
    FILE *places = fopen("places.txt", "w");
    for (int at = 0; at < 5; at++) {
        RECT box;
        GetWindowRect(GetDlgItem(form, controls[at]), &box);
        fprintf(places, "%ld %ld\n", (box.left + box.right) / 2, box.top + 12);
    }
    fclose(places);
}

static LRESULT CALLBACK handle(HWND window, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_COMMAND && first == FIND) find();
    if (message == WM_COMMAND && first == SAVE) save();
    if (message == WM_TIMER && KillTimer(window, first)) write_places();
    if (message == WM_DESTROY) PostQuitMessage(0);
    return DefWindowProcW(window, message, first, second);
}

int WINAPI wWinMain(HINSTANCE instance, HINSTANCE previous, PWSTR arguments, int show) {
    WNDCLASSW type = {.lpfnWndProc = handle, .hbrBackground = (HBRUSH)(COLOR_BTNFACE + 1), .lpszClassName = L"Claims"};
    RegisterClassW(&type);
    form = CreateWindowW(L"Claims", L"Claims desk", WS_OVERLAPPEDWINDOW, 100, 100, 460, 320, NULL, NULL, instance, NULL);
    add(L"Static", L"Search:", 0, -1, 10, 10, 90);
    add(L"Edit", L"", WS_TABSTOP | WS_BORDER | ES_AUTOHSCROLL, SEARCH, 110, 10, 200);
    add(L"Button", L"Find", WS_TABSTOP, FIND, 320, 10, 90);
    add(L"Static", L"Member:", 0, -1, 10, 50, 90);
    add(L"Static", L"", 0, NUMBER, 110, 50, 200);
    add(L"Static", L"Name:", 0, -1, 10, 80, 90);
    add(L"Static", L"", 0, NAME, 110, 80, 200);
    add(L"Static", L"Kind:", 0, -1, 10, 120, 90);
    add(L"ComboBox", L"", WS_TABSTOP | CBS_DROPDOWNLIST, KIND, 110, 120, 200);
    add(L"Static", L"Note:", 0, -1, 10, 160, 90);
    add(L"Edit", L"", WS_TABSTOP | WS_BORDER | ES_AUTOHSCROLL, NOTE, 110, 160, 300);
    add(L"Button", L"Save", WS_TABSTOP, SAVE, 320, 220, 90);
    add(L"Static", L"", 0, STATUS, 10, 220, 200);
    for (int at = 0; at < 3; at++) SendDlgItemMessageW(form, KIND, CB_ADDSTRING, 0, (LPARAM)KINDS[at]);
    SendDlgItemMessageW(form, KIND, CB_SETCURSEL, 0, 0);
    ShowWindow(form, SW_SHOW);
    SetTimer(form, 1, 500, NULL);
    MSG message;
    while (GetMessageW(&message, NULL, 0, 0) > 0) {
        if (IsDialogMessageW(form, &message)) continue;
        TranslateMessage(&message);
        DispatchMessageW(&message);
    }
    return 0;
}
