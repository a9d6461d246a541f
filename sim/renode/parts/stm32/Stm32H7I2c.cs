// An STM32H7's I2C as a master with 7-bit addresses. Renode's model has no DMA and no NACK.
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Stm32H7I2c : Part, IDmaClient
    {
        public Stm32H7I2c(IMachine machine, IDmaRouter dma, string receiveRequest, string sendRequest) : base(machine)
        {
            (this.dma, this.receiveRequest, this.sendRequest) = (dma, receiveRequest, sendRequest);
        }

        public GPIO EventInterrupt { get; } = new GPIO();

        public override void Reset()
        {
            base.Reset();
            transfer.Stop();
            (isBusy, hasByteToSend) = (false, false);
            EventInterrupt.Unset();
        }

        public void ServeDma()
        {
            while(isBusy && bytesLeft > 0 && !IsRead && hasByteToSend)
            {
                hasByteToSend = false;
                Send(this[ByteToSend]);
            }
            while(isBusy && bytesLeft > 0 && Flag(Control1, IsRead ? 15 : 14) && dma.StreamFor(IsRead ? receiveRequest : sendRequest) is DmaStream stream)
            {
                if(IsRead)
                {
                    stream.Put(Receive());
                    stream.Flush();
                }
                else
                {
                    Send(stream.Take());
                }
            }
            // The flags lie where their enables do, but for TCR.
            EventInterrupt.Set(((Flags | Flags >> 1 & Bit(6)) & this[Control1] & 0x7E) != 0);
        }

        public override uint ReadDoubleWord(long offset)
        {
            WaitIfPolled(offset);
            var value = offset switch { Status => Flags, ReceivedByte when isBusy && IsRead && bytesLeft > 0 => Receive(), _ => this[offset] };
            ServeDma();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            WaitIfPolled(offset);
            switch(offset)
            {
            case Control2: Command(value); break;
            case Status: hasByteToSend &= (value & 1) == 0; break;
            case ClearFlags: this[Status] &= ~value; break;
            case ByteToSend: (this[ByteToSend], hasByteToSend) = (value, true); break;
            case Control1 when (value & 1) == 0: (this[Control1], this[Status], isBusy) = (value, 0, false); break;
            default: this[offset] = value; break;
            }
            ServeDma();
        }

        private bool IsRead => Flag(Control2, 10);

        private uint Flags => this[Status] | Bit(0, !hasByteToSend) | (isBusy ? Bit(15) | Bit(bytesLeft > 0 ? (IsRead ? 2 : 1) : Flag(Control2, 24) ? 7 : 6) : 0);

        // With interrupts or DMA, bytes take no time.
        private void WaitIfPolled(long offset) => Polling.WaitForI2c(offset is ReceivedByte or ByteToSend && Field(Control1, 1, 7) == 0 ? 1 : 0);

        private void Command(uint value)
        {
            var reloads = isBusy && bytesLeft == 0 && Flag(Control2, 24);
            this[Control2] = value & ~(Start | Stop);
            bytesLeft = reloads || (value & Start) != 0 ? Field(Control2, 16, 8) : bytesLeft;
            if((value & Start) != 0)
            {
                TryGetByAddress((int)Field(Control2, 1, 7), out var device);
                isBusy = true;
                this[Status] |= Bit(4, !transfer.Start(device));
                StopIf(device == null);
            }
            StopIf((value & Stop) != 0 || IsOver);
        }

        private bool IsOver => bytesLeft == 0 && Field(Control2, 24, 2) == 2;

        private void StopIf(bool stops)
        {
            if(stops && isBusy)
            {
                transfer.Stop();
                isBusy = false;
                this[Status] |= Bit(5);
            }
        }

        private void Send(uint value)
        {
            transfer.Write(value);
            bytesLeft--;
            StopIf(IsOver);
        }

        private uint Receive()
        {
            this[ReceivedByte] = transfer.Read();
            bytesLeft--;
            StopIf(IsOver);
            return this[ReceivedByte];
        }

        private uint bytesLeft;
        private bool isBusy, hasByteToSend;
        private readonly IDmaRouter dma;
        private readonly string receiveRequest, sendRequest;
        private readonly I2cTransfer transfer = new I2cTransfer();

        private const long Control1 = 0x00, Control2 = 0x04, Status = 0x18, ClearFlags = 0x1C, ReceivedByte = 0x24, ByteToSend = 0x28;
        private const uint Start = 1 << 13, Stop = 1 << 14;
    }
}
