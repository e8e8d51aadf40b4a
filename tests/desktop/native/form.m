// The claims form of form.c, in AppKit.
#import <Cocoa/Cocoa.h>

@interface Form : NSObject <NSApplicationDelegate>
@property NSWindow *window;
@property NSTextField *search, *number, *name, *note, *status;
@property NSPopUpButton *kind;
@end

@implementation Form

- (id)add:(NSView *)view x:(int)x y:(int)y width:(int)width {
    view.frame = NSMakeRect(x, 280 - y - 24, width, 24);
    [self.window.contentView addSubview:view];
    return view;
}

- (id)row:(NSString *)label view:(NSView *)view y:(int)y {
    [self add:[NSTextField labelWithString:label] x:10 y:y width:90];
    return [self add:view x:110 y:y width:200];
}

- (void)applicationDidFinishLaunching:(NSNotification *)notification {
    self.window = [[NSWindow alloc] initWithContentRect:NSMakeRect(100, 300, 440, 280)
                                              styleMask:NSWindowStyleMaskTitled
                                                backing:NSBackingStoreBuffered
                                                  defer:NO];
    self.window.title = @"Claims desk";
    self.search = [self row:@"Search:" view:[NSTextField textFieldWithString:@""] y:10];
    self.number = [self row:@"Member:" view:[NSTextField labelWithString:@""] y:50];
    self.name = [self row:@"Name:" view:[NSTextField labelWithString:@""] y:80];
    self.kind = [self row:@"Kind:" view:[[NSPopUpButton alloc] initWithFrame:NSZeroRect pullsDown:NO] y:120];
    self.note = [self row:@"Note:" view:[NSTextField textFieldWithString:@""] y:160];
    self.status = [self add:[NSTextField labelWithString:@""] x:10 y:220 width:200];
    [self.kind addItemsWithTitles:@[ @"General", @"Dental", @"Optical" ]];
    NSView *find = [self add:[NSButton buttonWithTitle:@"Find" target:self action:@selector(find:)] x:320 y:10 width:90];
    NSView *save = [self add:[NSButton buttonWithTitle:@"Save" target:self action:@selector(save:)] x:320 y:220 width:90];
    [self.window makeKeyAndOrderFront:nil];
    [NSApp activateIgnoringOtherApps:YES];

    NSMutableString *places = [NSMutableString string];
    for (NSView *view in @[ self.search, find, self.kind, self.note, save ]) {
        NSRect box = [self.window convertRectToScreen:view.frame];
        [places appendFormat:@"%.0f %.0f\n", NSMidX(box), NSMaxY(NSScreen.screens[0].frame) - NSMidY(box)];
    }
    [places writeToFile:@"places.txt" atomically:YES encoding:NSUTF8StringEncoding error:nil];
}

- (void)find:(id)sender {
    self.number.stringValue = self.name.stringValue = self.status.stringValue = @"";
    NSArray *members = @[
        @[ @"K-2041", @"Ada Marsh" ], @[ @"K-5512", @"Ben Okoro" ], @[ @"K-33070", @"Cy Lund" ], @[ @"K-7000", @"Di Voss" ]
    ];
    for (NSArray<NSString *> *member in members.reverseObjectEnumerator) {
        if (![member[0] hasPrefix:self.search.stringValue]) continue;
        self.number.stringValue = member[0];
        self.name.stringValue = member[1];
    }
    if ([self.number.stringValue isEqual:@"K-7000"]) {
        NSAlert *alert = [NSAlert new];
        alert.messageText = @"This member's cover has ended.";
        [alert beginSheetModalForWindow:self.window completionHandler:nil];
    }
}

- (void)save:(id)sender {
    FILE *claims = fopen("claims.csv", "a");
    fprintf(claims, "%s,%s,%s\n", self.number.stringValue.UTF8String, self.kind.titleOfSelectedItem.UTF8String,
            self.note.stringValue.UTF8String);
    fclose(claims);
    self.note.stringValue = @"";
    [self.kind selectItemAtIndex:0];
    self.status.stringValue = @"Saved";
}

@end

int main(void) {
    __attribute__((objc_precise_lifetime)) Form *form = [Form new];
    [NSApplication.sharedApplication setActivationPolicy:NSApplicationActivationPolicyRegular];
    NSApp.delegate = form;
    [NSApp run];
}
